//! The calls with which clients search for, create and join matches.

use std::sync::Arc;

use evershard_assets::MapKind;
use evershard_protocol::proto::{
    placement::FindSeat,
    services::{CreateMatch, JoinMatch, MatchInfo, MatchList, SearchMatches},
    store::{FindMatches, MatchTerms, ReserveSeat, reserve_seat::Target},
};

use super::{
    Match,
    code::{new_code, read_code},
    terms::check_attributes,
};
use crate::prelude::*;

type Policy = Arc<dyn Fn(EntityRef<'_>, MatchRequest<'_>) -> Result<(), String> + Send + Sync>;

/// What a client asks for.
#[derive(Clone, Copy, Debug)]
pub enum MatchRequest<'a> {
    /// To open a match and go there.
    Create(&'a CreateMatch),
    /// To go to a match.
    Join(&'a JoinMatch),
}

/// Lets clients search for, create and join matches, from any world that runs it. In a match, it
/// tells each player the [`MatchInfo`].
#[derive(Clone)]
pub struct MatchesPlugin {
    maps: Vec<String>,
    policy: Policy,
}

impl MatchesPlugin {
    /// Matches are played on these maps, which are dungeons.
    pub fn on_maps<S: Into<String>>(maps: impl IntoIterator<Item = S>) -> Self {
        Self {
            maps: maps.into_iter().map(Into::into).collect(),
            policy: Arc::new(|_, _| Ok(())),
        }
    }

    /// Decides which requests to grant, given the character. The error is shown to the player.
    /// Without this, all are.
    #[must_use]
    pub fn allow(
        mut self,
        policy: impl Fn(EntityRef<'_>, MatchRequest<'_>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.policy = Arc::new(policy);
        self
    }

    /// The map that a client names, if it is one of them.
    fn map(&self, name: &str) -> Result<Vec<String>, Rejection> {
        match self.maps.iter().find(|map| *map == name) {
            Some(map) => Ok(vec![map.clone()]),
            None => Err(format!("matches are played on {}", self.maps.join(", ")).into()),
        }
    }
}

impl Plugin for MatchesPlugin {
    fn build(&self, app: &mut App) {
        app.insert_resource(Rules(self.clone()))
            .accept_with(RpcRules::<SearchMatches>::new().rate(1.0, 10))
            .send_with(RpcRules::<MatchList>::new())
            .send_with(RpcRules::<MatchInfo>::new())
            .add_systems(PreUpdate, list)
            .add_systems(PostUpdate, describe.run_if(resource_exists::<Match>));
        accept_teleports(app, RpcRules::<CreateMatch>::new().rate(1.0, 10));
        accept_teleports(app, RpcRules::<JoinMatch>::new().rate(1.0, 10));
    }
}

#[derive(Resource)]
struct Rules(MatchesPlugin);

fn list(
    mut calls: MessageReader<Call<SearchMatches>>,
    rules: Res<Rules>,
    requests: Res<Requests>,
    mut rpcs: Rpcs,
) {
    for call in calls.read() {
        let read = || {
            check_attributes(&call.attributes).map_err(Rejection::new)?;
            let find = FindMatches {
                maps: match call.map.as_str() {
                    "" => rules.0.maps.clone(),
                    map => rules.0.map(map)?,
                },
                attributes: call.attributes.clone(),
                open_seats: call.open_seats,
            };
            let caller = To::Player(call.caller);
            read_store(&requests, &find, |world, _, reply| {
                let matches = Vec::new();
                let list = reply.unwrap_or_else(|Rejection(error)| MatchList { matches, error });
                world.resource_mut::<Outgoing>().send(caller, &list);
            })
        };
        read().map_or_else(|why| rpcs.refuse(call, why), drop);
    }
}

impl TeleportCall for CreateMatch {
    fn check(&self, entity: EntityRef<'_>, world: &World) -> Result<Teleport, Rejection> {
        let (Rules(rules), info, name) =
            (world.resource(), world.resource::<WorldInfo>(), &self.map);
        let maps = rules.map(name)?;
        let map = (info.game.maps.get(name)).filter(|it| it.row.kind == MapKind::Dungeon);
        let map = map.ok_or_else(|| format!("{name} is not a dungeon of worlds.csv"))?;
        let capacity = map.row.capacity;
        if self.seats > capacity {
            return Err(format!("a match on {name} has at most {capacity} seats").into());
        }
        check_attributes(&self.attributes).map_err(Rejection::new)?;
        (rules.policy)(entity, MatchRequest::Create(self))?;
        let terms = MatchTerms {
            seats: if self.seats > 0 { self.seats } else { capacity },
            listed: self.listed,
            attributes: self.attributes.clone(),
        };
        let character: &Character = entity.get().ok_or("the character has left")?;
        // Here and not in appmgr, so that a repeated call opens no second match.
        let code = Target::Code(new_code(info, character.id()));
        Ok(find_seat(character, maps, code, Some(terms)))
    }
}

impl TeleportCall for JoinMatch {
    fn check(&self, entity: EntityRef<'_>, world: &World) -> Result<Teleport, Rejection> {
        let target = match (self.world, self.code.as_str()) {
            (world @ 1.., "") => Target::World(world),
            (0, code) => Target::Code(read_code(code).ok_or("a code has 8 letters and digits")?),
            _ => return Err("give a match's id or its code, not both".into()),
        };
        let Rules(rules) = world.resource();
        (rules.policy)(entity, MatchRequest::Join(self))?;
        let character = entity.get().ok_or("the character has left")?;
        Ok(find_seat(character, rules.maps.clone(), target, None))
    }
}

fn find_seat(
    character: &Character,
    maps: Vec<String>,
    target: Target,
    create: Option<MatchTerms>,
) -> Teleport {
    let map = create
        .as_ref()
        .and(maps.first())
        .cloned()
        .unwrap_or_default();
    let (account, character, target) = (character.account().0, character.id().0, Some(target));
    let seat = Some(ReserveSeat {
        character,
        maps,
        target,
    });
    let find = FindSeat {
        seat,
        create,
        account,
    };
    Box::new(move |world, entity| search(world, &[entity], &find, "the match".into(), map, None))
}

fn describe(
    (terms, world): (Res<Match>, Res<WorldInfo>),
    (mut joined, mut resumed): (MessageReader<Joined>, MessageReader<Resumed>),
    mut told: Local<Option<MatchInfo>>,
    mut rpcs: Rpcs,
) {
    let joined = joined.read().map(|it| it.entity);
    let new = joined.chain(resumed.read().map(|it| it.entity));
    let mut audience: Vec<_> = new.map(To::Player).collect();
    if terms.is_changed() {
        let info = Some(MatchInfo {
            world: world.id().0,
            map: world.map().row.name.clone(),
            code: terms.code().to_owned(),
            listed: terms.is_listed(),
            seats: terms.seats(),
            open_seats: 0,
            attributes: terms.attributes().clone(),
        });
        if *told != info {
            (*told, audience) = (info, vec![To::Region]);
        }
    }
    for (to, info) in audience.into_iter().zip(told.iter().cycle()) {
        rpcs.send(to, info.clone());
    }
}

//! The calls with which clients search for, create and join matches.

use std::{collections::BTreeMap, sync::Arc};

use bevy_app::{App, Plugin, PostUpdate, PreUpdate};
use bevy_ecs::prelude::*;
use evershard_assets::MapKind;
use evershard_protocol::proto::{
    placement::FindSeat,
    services::{CreateMatch, JoinMatch, MatchInfo, MatchList, SearchMatches},
    store::{FindMatches, MatchTerms, ReserveSeat, reserve_seat::Target},
};

use super::{Match, read_code, terms::check_attributes};
use crate::{
    basics::{
        Character, JobDone, JobId, Joined, Resumed, WorldInfo,
        questions::{BUSY, Question, Questions},
        travel::{Trip, TripCall, answer_trip_calls},
    },
    replication::{Call, ReplicationAppExt, RpcRules, Rpcs, To},
};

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
    fn map(&self, name: &str) -> Result<Vec<String>, String> {
        match self.maps.iter().find(|map| *map == name) {
            Some(map) => Ok(vec![map.clone()]),
            None => Err(format!("matches are played on {}", self.maps.join(", "))),
        }
    }
}

impl Plugin for MatchesPlugin {
    fn build(&self, app: &mut App) {
        app.insert_resource(Desk {
            rules: self.clone(),
            searchers: BTreeMap::new(),
        })
        .add_message::<JobDone<MatchList>>()
        .accept_with(RpcRules::<SearchMatches>::new().rate(1.0, 10))
        .accept_with(RpcRules::<CreateMatch>::new().rate(1.0, 10))
        .accept_with(RpcRules::<JoinMatch>::new().rate(1.0, 10))
        .send_with(RpcRules::<MatchList>::new())
        .send_with(RpcRules::<MatchInfo>::new())
        .add_systems(
            PreUpdate,
            (
                (search, list),
                answer_trip_calls::<CreateMatch>.run_if(on_message::<Call<CreateMatch>>),
                answer_trip_calls::<JoinMatch>.run_if(on_message::<Call<JoinMatch>>),
            ),
        )
        .add_systems(PostUpdate, describe.run_if(resource_exists::<Match>));
    }
}

#[derive(Resource)]
struct Desk {
    rules: MatchesPlugin,
    searchers: BTreeMap<JobId, Entity>,
}

fn search(
    mut calls: MessageReader<Call<SearchMatches>>,
    (mut desk, mut questions): (ResMut<Desk>, ResMut<Questions>),
    mut rpcs: Rpcs,
) {
    for call in calls.read() {
        let mut ask = || {
            check_attributes(&call.attributes).map_err(|error| error.to_string())?;
            let find = FindMatches {
                maps: match call.map.as_str() {
                    "" => desk.rules.maps.clone(),
                    map => desk.rules.map(map)?,
                },
                attributes: call.attributes.clone(),
                open_seats: call.open_seats,
            };
            (questions.ask::<MatchList>(Question::Matches(find))).ok_or(BUSY.to_owned())
        };
        match ask() {
            Ok(id) => drop(desk.searchers.insert(id, call.caller)),
            Err(why) => rpcs.refuse(call, why),
        }
    }
}

fn list(mut done: MessageReader<JobDone<MatchList>>, mut desk: ResMut<Desk>, mut rpcs: Rpcs) {
    for JobDone { id, result } in done.read() {
        if let Some(searcher) = desk.searchers.remove(id) {
            let list = result.clone().unwrap_or_else(|error| MatchList {
                matches: Vec::new(),
                error,
            });
            rpcs.send(To::Player(searcher), list);
        }
    }
}

impl TripCall for CreateMatch {
    fn judge(&self, character: EntityRef<'_>, world: &World) -> Result<Trip, String> {
        let (rules, info) = (
            &world.resource::<Desk>().rules,
            world.resource::<WorldInfo>(),
        );
        let maps = rules.map(&self.map)?;
        let map = (info.maps.get(&self.map)).filter(|it| it.row.kind == MapKind::Dungeon);
        let map = map.ok_or_else(|| format!("{} is not a dungeon of worlds.csv", self.map))?;
        let capacity = map.row.capacity;
        if self.seats > capacity {
            return Err(format!(
                "a match on {} has at most {capacity} seats",
                self.map
            ));
        }
        check_attributes(&self.attributes).map_err(|error| error.to_string())?;
        (rules.policy)(character, MatchRequest::Create(self))?;
        let terms = MatchTerms {
            seats: if self.seats == 0 {
                capacity
            } else {
                self.seats
            },
            listed: self.listed,
            attributes: self.attributes.clone(),
        };
        trip(character, maps, None, Some(terms))
    }
}

impl TripCall for JoinMatch {
    fn judge(&self, character: EntityRef<'_>, world: &World) -> Result<Trip, String> {
        let target = match (self.world, self.code.as_str()) {
            (world @ 1.., "") => Target::World(world),
            (0, code) => Target::Code(read_code(code).ok_or("a code has 8 letters and digits")?),
            _ => return Err("give a match's id or its code, not both".into()),
        };
        let rules = &world.resource::<Desk>().rules;
        (rules.policy)(character, MatchRequest::Join(self))?;
        trip(character, rules.maps.clone(), Some(target), None)
    }
}

fn trip(
    character: EntityRef<'_>,
    maps: Vec<String>,
    target: Option<Target>,
    create: Option<MatchTerms>,
) -> Result<Trip, String> {
    let character = character.get::<Character>();
    let character = character.ok_or("the character has left")?;
    let seat = ReserveSeat {
        character: character.id().0,
        maps,
        target,
    };
    Ok(Trip::Match(FindSeat {
        seat: Some(seat),
        create,
        account: character.account().0,
    }))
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
            (*told, audience) = (info, vec![To::Everyone]);
        }
    }
    for (to, info) in audience.into_iter().zip(told.iter().cycle()) {
        rpcs.send(to, info.clone());
    }
}

//! The plugin's systems: they take each delegated entity in turn, and tell the clients.

use std::{
    any::TypeId,
    collections::{BTreeMap, BTreeSet},
};

use bevy_ecs::{prelude::*, system::SystemState};
use evershard_protocol::proto::{
    Described,
    authority::{
        AcceptAuthority, AuthorityTerm, Grant, ReleaseAuthority, RequestAuthority, Update,
        WriteDelegated,
    },
};

use super::{
    Authorities, AuthorityChanged, Cause, Change, Delegation, Primary, delegation::Wish,
    tenure::Case,
};
use crate::{
    basics::{
        Resumed, StableId,
        stable_id::{IdRegistry, Identified, identify},
    },
    persistence::saved_components,
    replication::{Call, Rpcs},
};

type Concerned = Or<(With<Delegation>, With<Primary>)>;
type All<'w> = QueryState<(Entity, Option<&'w Delegation>), Concerned>;

/// What one pass over the delegated entities knows, and has to say.
#[derive(Default)]
pub(super) struct Round {
    entities: Vec<Entity>,
    /// The components that plugins persist.
    pub saved: Vec<TypeId>,
    /// How many grants and offers each character has.
    pub counts: BTreeMap<Entity, usize>,
    pub resumed: BTreeSet<Entity>,
    /// Each with the character that it is for, and the entity that it is about.
    pub notices: Vec<(Entity, Entity, AuthorityTerm)>,
}

/// Before gameplay, which so never sees a primary that has gone.
pub(super) fn receive(
    world: &mut World,
    all: &mut All<'static>,
    resumed: &mut SystemState<MessageReader<Resumed>>,
    rpcs: &mut SystemState<Rpcs>,
) -> Result {
    let mut round = Round::new(world, all);
    round.resumed = (resumed.get_mut(world)?.read().map(|it| it.entity)).collect();
    for entity in std::mem::take(&mut round.entities) {
        round.with_case(world, entity, |case, wish| case.review(wish));
    }

    let (writes, releases) = (
        take::<WriteDelegated>(world),
        take::<ReleaseAuthority>(world),
    );
    let written = (writes.iter()).flat_map(|call| call.updates.iter().map(|it| (call.caller, it)));
    let last = (releases.iter()).filter_map(|call| Some((call.caller, call.last.as_ref()?)));
    let mut updates: BTreeMap<u64, Vec<(Entity, &Update)>> = BTreeMap::new();
    for (writer, update) in written.chain(last) {
        let of_entity = updates.entry(update.entity).or_default();
        of_entity.push((writer, update));
    }
    for (id, updates) in updates {
        round.with_named(world, id, |case| {
            case.write(&updates);
            Some(())
        });
    }

    for call in &releases {
        let answer = call.last.as_ref().and_then(|last| {
            round.with_named(world, last.entity, |case| {
                case.release(call.caller, last.term)
            })
        });
        refuse(&mut rpcs.get_mut(world)?, call, answer, "that term is over");
    }
    for call in take::<AcceptAuthority>(world) {
        let accept = |case: &mut Case| case.accept(call.caller, call.term);
        let answer = round.with_named(world, call.entity, accept);
        let why = "that is not on offer";
        refuse(&mut rpcs.get_mut(world)?, &call, answer, why);
    }
    for call in take::<RequestAuthority>(world) {
        let answer = round.with_named(world, call.entity, |case| case.request(call.caller));
        let why = "that cannot be asked for";
        refuse(&mut rpcs.get_mut(world)?, &call, answer, why);
    }
    round.send_notices(&mut rpcs.get_mut(world)?);
    Ok(())
}

/// After gameplay, which has had its say on what fell to the server in this tick.
pub(super) fn review(
    world: &mut World,
    all: &mut All<'static>,
    rpcs: &mut SystemState<Rpcs>,
) -> Result {
    let mut round = Round::new(world, all);
    for entity in std::mem::take(&mut round.entities) {
        round.with_case(world, entity, |case, wish| {
            case.review(wish);
            case.seek_successor();
        });
    }
    round.send_notices(&mut rpcs.get_mut(world)?);
    Ok(())
}

/// Shows each client its own grants and offers.
pub(super) fn publish(
    delegations: Query<(&Identified, &Delegation)>,
    shown: Query<(Entity, &Authorities)>,
    mut commands: Commands,
) {
    let mut by_character: BTreeMap<Entity, Vec<Grant>> = BTreeMap::new();
    for (Identified(id), Delegation { rules, tenure, .. }) in &delegations {
        for (term, offered) in [(tenure.holder, false), (tenure.offer, true)] {
            let Some(term) = term else { continue };
            let fields = rules.fields.iter();
            by_character.entry(term.character).or_default().push(Grant {
                entity: id.id,
                term: term.number,
                components: fields.map(|(field, _)| field.name().to_owned()).collect(),
                offered,
            });
        }
    }
    for (character, _) in &shown {
        if !by_character.contains_key(&character) {
            commands.entity(character).try_remove::<Authorities>();
        }
    }
    for (character, mut grants) in by_character {
        grants.sort_by_key(|grant| grant.entity);
        if !(shown.get(character)).is_ok_and(|(_, shown)| shown.grants == grants) {
            (commands.entity(character)).try_insert(Authorities { grants });
        }
    }
}

pub(super) fn reclaim_everything(world: &mut World) {
    let mut all = All::new(world);
    let mut round = Round::new(world, &mut all);
    for entity in std::mem::take(&mut round.entities) {
        round.with_case(world, entity, |case, _| case.reclaim());
    }
}

impl Round {
    fn new(world: &World, all: &mut All<'static>) -> Self {
        let mut round = Self::default();
        for (entity, delegation) in all.iter(world) {
            round.entities.push(entity);
            let tenure = delegation.map(|delegation| &delegation.tenure);
            for term in tenure.iter().flat_map(|it| [it.holder, it.offer]).flatten() {
                *round.counts.entry(term.character).or_default() += 1;
            }
        }
        if !round.entities.is_empty() {
            round.saved = saved_components(world);
        }
        round
    }

    /// `None` whether the entity is missing or the call is not for it, so that nothing hidden shows.
    fn with_named<T>(
        &mut self,
        world: &mut World,
        id: u64,
        act: impl FnOnce(&mut Case) -> Option<T>,
    ) -> Option<T> {
        let entity = world.resource::<IdRegistry>().entity(StableId { id })?;
        let act = |case: &mut Case, wish: Option<Wish>| {
            // An observer of `Primary` may have made one since the review.
            wish.into_iter().for_each(|wish| case.review(Some(wish)));
            act(case)
        };
        self.with_case(world, entity, act)?
    }

    /// Nothing in a case runs an observer, so the entity and its delegation outlast it.
    fn with_case<T>(
        &mut self,
        world: &mut World,
        entity: Entity,
        act: impl FnOnce(&mut Case, Option<Wish>) -> T,
    ) -> Option<T> {
        // The game has removed or replaced the delegation under which this one was granted.
        if let Some(&Primary(character)) = world.get(entity)
            && (world.get::<Delegation>(entity)).is_none_or(|it| it.tenure.holder.is_none())
        {
            world.write_message(AuthorityChanged {
                entity,
                character,
                change: Change::Lost(Cause::Reclaimed),
            });
            world.entity_mut(entity).remove::<Primary>();
        }
        world.get::<Delegation>(entity)?;
        let id = identify(world, entity).id;
        let mut delegation = world.get_mut::<Delegation>(entity)?;
        let delegation = delegation.bypass_change_detection();
        let (rules, wish) = (delegation.rules.clone(), delegation.wish.take());
        let mut tenure = std::mem::take(&mut delegation.tenure);
        let mut case = Case {
            world,
            round: self,
            entity,
            id,
            rules: &rules,
            tenure: &mut tenure,
        };
        let result = act(&mut case, wish);
        let primary = tenure.holder.map(|holder| Primary(holder.character));
        let mut entity = world.entity_mut(entity);
        (entity.get_mut::<Delegation>()?.bypass_change_detection()).tenure = tenure;
        if entity.get() != primary.as_ref() {
            match primary {
                Some(primary) => entity.insert(primary),
                None => entity.remove::<Primary>(),
            };
        }
        Some(result)
    }

    fn send_notices(self, rpcs: &mut Rpcs) {
        for (character, entity, notice) in self.notices {
            rpcs.send_about(character, entity, notice);
        }
    }
}

fn take<T: Described>(world: &mut World) -> Vec<Call<T>> {
    world.resource_mut::<Messages<Call<T>>>().drain().collect()
}

fn refuse<T: Described>(
    rpcs: &mut Rpcs,
    call: &Call<T>,
    answer: Option<Result<(), String>>,
    by_default: &str,
) {
    if let Err(why) = answer.unwrap_or_else(|| Err(by_default.into())) {
        rpcs.refuse(call, why);
    }
}

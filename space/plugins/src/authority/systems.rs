//! The plugin's systems: they take each delegated entity in turn, and tell the clients.

use std::collections::BTreeMap;

use bevy_ecs::system::SystemState;
use evershard_protocol::proto::authority::{
    AcceptAuthority, Grant, ReleaseAuthority, RequestAuthority, Update, WriteDelegated,
};

use super::{
    AuthorityChanged, Cause, Change, Delegation, Primary, crossing,
    delegation::Intent,
    holding::Authorities,
    transfer::{Delegated, Pass},
};
use crate::prelude::*;

type Concerned = Or<(With<Delegation>, With<Primary>)>;
type All<'w> = QueryState<(Entity, Option<&'w Delegation>), Concerned>;

/// Before gameplay, which so never sees a primary that has gone.
pub(super) fn receive(
    world: &mut World,
    all: &mut All<'static>,
    resumed: &mut SystemState<MessageReader<Resumed>>,
) -> Result {
    let mut pass = Pass::new(world, all);
    pass.resumed = (resumed.get_mut(world)?.read().map(|it| it.entity)).collect();
    for entity in std::mem::take(&mut pass.entities) {
        pass.with_entity(world, entity, |it, intent| it.review(intent));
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
        pass.with_named(world, id, |it| {
            it.write(&updates);
            Some(())
        });
    }

    for call in &releases {
        let answer = call.last.as_ref().and_then(|last| {
            pass.with_named(world, last.entity, |it| it.release(call.caller, last.term))
        });
        refuse(world, call, answer, "that term is over");
    }
    for call in take::<AcceptAuthority>(world) {
        let accept = |it: &mut Delegated| it.accept(call.caller, call.term);
        let answer = pass.with_named(world, call.entity, accept);
        let why = "that is not on offer";
        refuse(world, &call, answer, why);
    }
    for call in take::<RequestAuthority>(world) {
        let answer = pass.with_named(world, call.entity, |it| it.request(call.caller));
        let why = "that cannot be asked for";
        refuse(world, &call, answer, why);
    }
    pass.send_notices(world);
    Ok(())
}

/// After gameplay, which has had its say on what fell to the server in this tick.
pub(super) fn review(world: &mut World, all: &mut All<'static>) {
    let (mut pass, carried) = (Pass::new(world, all), crossing::carried_grants(world));
    for entity in std::mem::take(&mut pass.entities) {
        pass.with_entity(world, entity, |it, intent| {
            carried.get(&it.id).inspect(|grant| it.resume(grant));
            it.review(intent);
            it.seek_successor();
        });
    }
    pass.send_notices(world);
}

/// Shows each client its own grants and offers.
pub(super) fn publish(
    delegations: Query<(&Identified, &Delegation)>,
    shown: Query<(Entity, &Authorities)>,
    mut commands: Commands,
) {
    let mut by_character: BTreeMap<Entity, Vec<Grant>> = BTreeMap::new();
    for (Identified(id), Delegation { rules, holding, .. }) in &delegations {
        for (term, offered) in [(holding.holder, false), (holding.offer, true)] {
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
    let mut pass = Pass::new(world, &mut all);
    for entity in std::mem::take(&mut pass.entities) {
        pass.with_entity(world, entity, |it, _| it.reclaim());
    }
}

impl Pass {
    fn new(world: &World, all: &mut All<'static>) -> Self {
        let mut pass = Self::default();
        for (entity, delegation) in all.iter(world) {
            pass.entities.push(entity);
            let holding = delegation.map(|delegation| &delegation.holding);
            for term in holding
                .iter()
                .flat_map(|it| [it.holder, it.offer])
                .flatten()
            {
                *pass.counts.entry(term.character).or_default() += 1;
            }
        }
        if !pass.entities.is_empty() {
            let sections = SectionType::active(world);
            pass.saved = sections.iter().flat_map(|it| it.component_type()).collect();
        }
        pass
    }

    /// `None` whether the entity is missing or the call is not for it, so that nothing hidden shows.
    fn with_named<T>(
        &mut self,
        world: &mut World,
        id: u64,
        act: impl FnOnce(&mut Delegated) -> Option<T>,
    ) -> Option<T> {
        let entity = find_entity(world, id)?;
        let act = |it: &mut Delegated, intent: Option<Intent>| {
            // An observer of `Primary` may have made one since the review.
            intent
                .into_iter()
                .for_each(|intent| it.review(Some(intent)));
            act(it)
        };
        self.with_entity(world, entity, act)?
    }

    /// Nothing that `act` does runs an observer, so the entity and its delegation outlast it.
    fn with_entity<T>(
        &mut self,
        world: &mut World,
        entity: Entity,
        act: impl FnOnce(&mut Delegated, Option<Intent>) -> T,
    ) -> Option<T> {
        // The game has removed or replaced the delegation under which this one was granted.
        if let Some(&Primary(character)) = world.get(entity)
            && (world.get::<Delegation>(entity)).is_none_or(|it| it.holding.holder.is_none())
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
        let (rules, intent) = (delegation.rules.clone(), delegation.intent.take());
        let mut holding = std::mem::take(&mut delegation.holding);
        let mut it = Delegated {
            world,
            pass: self,
            entity,
            id,
            rules: &rules,
            holding: &mut holding,
        };
        let result = act(&mut it, intent);
        let primary = holding.holder.map(|holder| Primary(holder.character));
        let mut entity = world.entity_mut(entity);
        (entity.get_mut::<Delegation>()?.bypass_change_detection()).holding = holding;
        if entity.get() != primary.as_ref() {
            match primary {
                Some(primary) => entity.insert(primary),
                None => entity.remove::<Primary>(),
            };
        }
        Some(result)
    }

    fn send_notices(self, world: &mut World) {
        for (character, entity, notice) in self.notices {
            // The client's view then has the entity's position too.
            let mut outgoing = world.resource_mut::<Outgoing>();
            outgoing.send(To::Player(character), &notice).subject = Some(entity);
        }
    }
}

fn take<T: Described>(world: &mut World) -> Vec<Call<T>> {
    world.resource_mut::<Messages<Call<T>>>().drain().collect()
}

fn refuse<T: Described>(
    world: &mut World,
    call: &Call<T>,
    answer: Option<Result<(), Rejection>>,
    by_default: &str,
) {
    if let Err(why) = answer.unwrap_or_else(|| Err(by_default.into())) {
        world.resource_mut::<Outgoing>().refuse(call.origin, why.0);
    }
}

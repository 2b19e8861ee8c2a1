//! What a member knows of its party: for its client, and for its teleports.

use evershard_protocol::proto::{social, social_state};

use crate::{
    base::{
        actors::{Actor, Watched, Watching},
        social::*,
    },
    prelude::*,
};

type WatchingParty = Watching<social_state::Roster>;

descriptors::wrap_message! {
    /// A character's party and invitations, as its client sees them. It has none until there is something to tell.
    #[derive(Component)]
    pub struct PartyStatus(social::PartyStatus);
}

/// On a character that has logged in to a public map, until it is known where its party is.
#[derive(Component)]
#[component(storage = "SparseSet")]
pub(super) struct Rejoining;

pub(super) fn follow(
    mut watched: MessageReader<Watched<social_state::Roster>>,
    mut members: Query<(Entity, &mut Relations, Option<&mut Companions>)>,
    (mut chat, mut commands): (Chat, Commands),
) {
    for Watched {
        actor,
        watchers,
        value,
    } in watched.read()
    {
        let (address, roster) = (actor.to_string(), value.clone().unwrap_or_default());
        for &watcher in watchers {
            if let Ok((_, mut relations, Some(mut party))) = members.get_mut(watcher)
                && party.address == address
            {
                party.leader = roster.leader;
                party.members = roster.members.iter().map(|it| it.character).collect();
                relations.set_changed();
            }
        }
    }
    for (entity, relations, party) in members.iter_mut().filter(|it| it.1.is_changed()) {
        let address = relations.member_of(PARTY).map(|it| &it.group);
        chat.listen(entity, PARTY, address);
        if address == party.as_ref().map(|it| &it.address) {
            continue;
        }
        let mut member = commands.entity(entity);
        match address.cloned() {
            Some(address) => {
                let watching = WatchingParty::actors(address.parse::<Actor>());
                member.insert((
                    watching,
                    Companions {
                        address,
                        ..Companions::default()
                    },
                ))
            }
            None => member.remove::<(WatchingParty, Companions, Rejoining)>(),
        };
    }
}

pub(super) fn update(
    changed: Query<
        (
            Entity,
            &Relations,
            Option<&Companions>,
            Option<&PartyStatus>,
        ),
        Changed<Relations>,
    >,
    mut contacts: ResMut<Contacts>,
    mut commands: Commands,
) {
    for (entity, relations, party, old) in &changed {
        let members = party.iter().flat_map(|it| it.members.iter().copied());
        let inviters = || relations.invitations_to(PARTY).map(|it| it.from);
        // What it has brought across a border stands until the party has been heard from.
        let is_heard = party.is_none_or(|it| !it.members.is_empty());
        if contacts.follow(entity, PARTY, members.clone().chain(inviters())) && is_heard {
            let status = social::PartyStatus {
                members: members
                    .filter_map(|id| contacts.get(id))
                    .map(contact_of)
                    .collect(),
                leader: party.map_or(0, |it| it.leader),
                invited_by: inviters().filter_map(|id| contacts.stranger(id)).collect(),
            };
            show(&mut commands, entity, old, PartyStatus(status));
        }
    }
}

/// A login knows nothing of parties. So a member who finds its party in another copy of the map follows it.
pub(super) fn rejoin(
    (mut joined, logged_in): (
        MessageReader<Joined>,
        Query<(), (With<Companions>, Without<Teleported>)>,
    ),
    rejoining: Query<(Entity, &Character, &Companions), With<Rejoining>>,
    (info, contacts): (Res<WorldInfo>, Res<Contacts>),
    (mut control, mut commands): (ResMut<WorldControl>, Commands),
) {
    for Joined { entity, cause } in joined.read() {
        let has_copies = !info.is_dungeon() && info.region().is_none();
        if *cause == JoinCause::Entered && logged_in.contains(*entity) && has_copies {
            commands.entity(*entity).insert(Rejoining);
        }
    }
    for (entity, character, party) in &rejoining {
        let is_read = |&id: &u64| contacts.get(id).is_some() || contacts.is_deleted(id);
        if party.members.is_empty() || !party.members.iter().all(is_read) {
            continue;
        }
        commands.entity(entity).remove::<Rejoining>();
        let others = party.members.iter().filter(|&&id| id != character.id().0);
        let on_this_map = others
            .filter_map(|&id| contacts.get(id))
            .filter(|it| it.map == info.row.map);
        let copies = Vec::from_iter(on_this_map.map(|it| it.world));
        if !copies.is_empty() && !copies.contains(&info.id().0) {
            control.teleport(entity, Destination::map(&info.row.map));
        }
    }
}

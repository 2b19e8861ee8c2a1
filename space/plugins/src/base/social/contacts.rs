//! The names and presence of the characters that this world's players know of.
//!
//! The store is the only source. A world announces that a character has come or gone, which makes
//! others read it again at once. That may be lost, so they also read a page every few seconds.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    time::Duration,
};

use evershard_kernel::prelude::*;
use evershard_protocol::proto::{
    placement::Broadcast,
    social::Contact,
    social_state::{Profile, Profiles, ReadProfiles},
};

use super::{Relations, interest::Interest};
use crate::base::read_store;

const REFRESH_INTERVAL: Duration = Duration::from_secs(5);
const PROFILES_PER_READ: usize = 500;
/// A game's channels begin otherwise.
const TOPIC_PREFIX: &str = "~presence:";

#[derive(Resource, Default)]
pub(crate) struct Contacts {
    followers: Interest<u64>,
    /// `None` for a character that no longer exists.
    profiles: BTreeMap<u64, Option<Profile>>,
    stale: BTreeSet<u64>,
    subscriptions: Vec<(u64, bool)>,
    reader: Reader,
    /// Where the next refresh begins.
    cursor: u64,
    /// Those who go offline with the next commit, and with the one in flight.
    leaving: Vec<u64>,
    released: Vec<u64>,
}

#[derive(Default, PartialEq)]
enum Reader {
    #[default]
    Idle,
    Reading,
    /// It waits for the next refresh.
    Failed,
}

impl Contacts {
    /// Has the character's `Relations` count as changed whenever one of these profiles does.
    /// Returns whether all have been read.
    pub fn follow(
        &mut self,
        entity: Entity,
        feature: &'static str,
        ids: impl IntoIterator<Item = u64>,
    ) -> bool {
        let ids = BTreeSet::from_iter(ids);
        let are_read = ids.iter().all(|id| self.profiles.contains_key(id));
        let changes = self.followers.set(entity, feature, ids);
        self.apply(changes);
        are_read
    }

    pub fn get(&self, id: u64) -> Option<&Profile> {
        self.profiles.get(&id)?.as_ref()
    }

    pub fn is_deleted(&self, id: u64) -> bool {
        self.profiles.get(&id) == Some(&None)
    }

    /// A contact without presence.
    pub fn stranger(&self, id: u64) -> Option<Contact> {
        let name = self.get(id)?.name.clone();
        Some(Contact {
            id,
            name,
            ..Contact::default()
        })
    }

    fn apply(&mut self, changes: Vec<(u64, bool)>) {
        for &(id, is_followed) in &changes {
            match is_followed {
                true => self.stale.insert(id),
                false => self.profiles.remove(&id).is_some() | self.stale.remove(&id),
            };
        }
        self.subscriptions.extend(changes);
    }

    fn refresh_page(&mut self) {
        let (before, after) = (
            self.profiles.range(..self.cursor),
            self.profiles.range(self.cursor..),
        );
        for (&id, _) in after.chain(before).take(PROFILES_PER_READ) {
            self.stale.insert(id);
            self.cursor = id + 1;
        }
    }
}

pub(crate) fn contact_of(profile: &Profile) -> Contact {
    Contact {
        id: profile.id,
        name: profile.name.clone(),
        online: profile.world != 0,
        map: profile.map.clone(),
    }
}

fn topic(id: u64) -> String {
    format!("{TOPIC_PREFIX}{id}")
}

fn announcement(id: u64) -> Broadcast {
    Broadcast {
        channel: topic(id),
        ..Broadcast::default()
    }
}

pub(super) fn read(
    (info, requests): (Res<WorldInfo>, Res<Requests>),
    (mut joined, mut leaving): (MessageReader<Joined>, MessageReader<Leaving>),
    characters: Query<&Character>,
    (mut contacts, mut broadcasts): (ResMut<Contacts>, ResMut<Broadcasts>),
) {
    let arrived = joined.read().filter(|it| it.cause != JoinCause::Reloaded);
    let arrived = characters.iter_many(arrived.map(|it| it.entity)).flatten();
    (broadcasts.published).extend(arrived.map(|it| announcement(it.id().0)));
    let gone = leaving
        .read()
        .filter(|it| !matches!(it.cause, LeaveCause::Teleported | LeaveCause::Crossed));
    let gone = characters.iter_many(gone.map(|it| it.entity)).flatten();
    contacts.leaving.extend(gone.map(|it| it.id().0));
    let subscriptions = contacts.subscriptions.drain(..);
    (broadcasts.subscriptions).extend(subscriptions.map(|(id, is_on)| (topic(id), is_on)));

    let is_due = info.tick().is_multiple_of(info.ticks_in(REFRESH_INTERVAL));
    if is_due {
        contacts.refresh_page();
    }
    let may_read = contacts.reader == Reader::Idle || contacts.reader == Reader::Failed && is_due;
    if !may_read || contacts.stale.is_empty() {
        return;
    }
    let ids = Vec::from_iter(contacts.stale.iter().copied().take(PROFILES_PER_READ));
    let (read, asked) = (
        ReadProfiles {
            ids: ids.clone(),
            names: Vec::new(),
        },
        ids.clone(),
    );
    if read_store(&requests, &read, |world, _, reply| {
        _ = receive(world, asked, reply)
    })
    .is_ok()
    {
        contacts.reader = Reader::Reading;
        ids.iter().for_each(|id| _ = contacts.stale.remove(id));
    }
}

fn receive(world: &mut World, mut ids: Vec<u64>, reply: Result<Profiles, Rejection>) -> Option<()> {
    let contacts = world.get_resource_mut::<Contacts>()?.into_inner();
    ids.retain(|id| contacts.followers.contains(id));
    let Ok(Profiles { profiles }) = reply else {
        contacts.reader = Reader::Failed;
        contacts.stale.extend(ids);
        return None;
    };
    contacts.reader = Reader::Idle;
    let mut found = BTreeMap::from_iter(profiles.into_iter().map(|it| (it.id, it)));
    let mut followers = Vec::new();
    for id in ids {
        let profile = found.remove(&id);
        // Between two worlds it is in none, which is no news.
        let is_travelling = profile
            .as_ref()
            .is_some_and(|it| it.world == 0 && it.destination != 0);
        let was_settled = contacts
            .get(id)
            .is_some_and(|it| it.world != 0 && it.destination == 0);
        if let Some(Some(known)) = contacts
            .profiles
            .get_mut(&id)
            .filter(|_| is_travelling && was_settled)
        {
            known.destination = profile.map_or(0, |it| it.destination);
        } else if contacts.profiles.insert(id, profile.clone()) != Some(profile) {
            followers.extend(contacts.followers.characters(&id));
        }
    }
    for entity in followers {
        if let Some(mut relations) = world.get_mut::<Relations>(entity) {
            relations.set_changed();
        }
    }
    Some(())
}

pub(super) fn hear(world: &mut World, broadcast: &Broadcast) {
    if let Some(Ok(id)) = broadcast.channel.strip_prefix(TOPIC_PREFIX).map(str::parse)
        && let Some(mut contacts) = world.get_resource_mut::<Contacts>()
        && contacts.followers.contains(&id)
    {
        contacts.stale.insert(id);
    }
}

pub(super) fn forget(world: &mut World, entity: Entity) {
    if let Some(mut contacts) = world.get_resource_mut::<Contacts>() {
        let changes = contacts.followers.remove(entity);
        contacts.apply(changes);
    }
}

pub(super) fn note_commit(world: &mut World) {
    if let Some(contacts) = world.get_resource_mut::<Contacts>().map(Mut::into_inner) {
        contacts.released.append(&mut contacts.leaving);
    }
}

pub(super) fn announce_releases(world: &mut World) {
    let released = world
        .get_resource_mut::<Contacts>()
        .map(|mut it| take(&mut it.released));
    for id in released.into_iter().flatten() {
        world
            .resource_mut::<Broadcasts>()
            .published
            .push(announcement(id));
    }
}

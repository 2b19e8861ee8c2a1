//! Takes a feature's requests in order, and finds out from the store whom they name.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    sync::Arc,
};

use evershard_kernel::prelude::*;
use evershard_protocol::{
    names,
    proto::social_state::{Profile, Profiles, ReadProfiles},
    typed_name::{MAX_CHARACTER_NAME, Name},
};

use super::Social;
use crate::base::{Call, ReplicationAppExt, RpcRules, Rpcs, read_store};

const MAX_REQUEST_BYTES: usize = 4096;
const MAX_WAITING_REQUESTS: usize = 4096;
const REQUESTS_PER_READ: usize = 256;
const REQUESTS_PER_SECOND: f32 = 2.0;
const REQUEST_BURST: u32 = 20;
/// A character with this many unread letters is sent no invitation, friend request or new rank.
/// So none of those can fill its mailbox, and turn payments away.
const MAX_UNREAD_LETTERS: u32 = 100;

/// A game's say in its clients' requests.
pub(crate) type Policy<R> =
    Option<Arc<dyn Fn(EntityRef<'_>, &R) -> Result<(), String> + Send + Sync>>;

pub(crate) trait SocialRequest: Described {
    fn id(&self) -> u32;

    /// The character that it names.
    fn name(&self) -> Option<&str>;
}

/// A request whose turn has come.
pub(crate) struct ReadyRequest<R> {
    pub character: Entity,
    pub message: R,
    named: Result<Profile, Rejection>,
}

impl<R> ReadyRequest<R> {
    pub fn named(&self) -> Result<&Profile, Rejection> {
        self.named.as_ref().map_err(Clone::clone)
    }

    /// The id of the named character, which is to get a letter that it has not asked for.
    pub fn addressee(&self) -> Result<u64, Rejection> {
        let Profile {
            id, name, letters, ..
        } = self.named()?;
        (*letters < MAX_UNREAD_LETTERS)
            .then_some(*id)
            .ok_or_else(|| format!("{name} has too much unread mail").into())
    }
}

/// The requests of one type that this world has yet to act on: a `PartyRequest`, a `GuildRequest`,
/// a `FriendRequest` or a `QueueRequest`.
#[derive(Resource)]
pub struct RequestQueue<R: Send + Sync + 'static> {
    policy: Policy<R>,
    new: Vec<(Entity, R)>,
    /// Those that name a character, and later ones of the same callers.
    waiting: Vec<(Entity, R)>,
    /// How many of those, from the first, the store is being asked about.
    reading: usize,
    ready: Vec<ReadyRequest<R>>,
}

impl<R: Send + Sync> RequestQueue<R> {
    /// Makes a request for a character, as its client could. The game's `allow` is not asked, and
    /// the client gets the answer.
    pub fn submit(&mut self, character: Entity, request: R) {
        self.new.push((character, request));
    }

    pub(crate) fn take_ready(&mut self) -> Vec<ReadyRequest<R>> {
        take(&mut self.ready)
    }
}

/// `handle` takes those that are ready, after gameplay.
pub(crate) fn accept_requests<R: SocialRequest, Marker>(
    app: &mut App,
    policy: &Policy<R>,
    handle: impl IntoSystem<(), (), Marker>,
) {
    let queue = RequestQueue {
        policy: policy.clone(),
        new: Vec::new(),
        waiting: Vec::new(),
        reading: 0,
        ready: Vec::new(),
    };
    app.insert_resource(queue)
        .accept_with(RpcRules::<R>::new().rate(REQUESTS_PER_SECOND, REQUEST_BURST))
        .add_systems(PreUpdate, admit::<R>.run_if(on_message::<Call<R>>))
        .add_systems(PostUpdate, (look_up::<R>, handle).chain());
}

fn admit<R: SocialRequest>(
    mut params: ParamSet<(
        (&World, MessageReader<Call<R>>),
        (Rpcs, ResMut<RequestQueue<R>>),
    )>,
) {
    let (world, mut calls) = params.p0();
    let check = |call: &Call<R>| {
        if call.encoded_len() > MAX_REQUEST_BYTES {
            return Err(format!("a request has at most {MAX_REQUEST_BYTES} bytes"));
        }
        let policy = world.resource::<RequestQueue<R>>().policy.as_ref();
        let Some((policy, character)) = policy.zip(world.get_entity(call.caller).ok()) else {
            return Ok(());
        };
        guarded(|| policy(character, call)).map_err(|_| "the game could not decide")?
    };
    let verdicts = Vec::from_iter(calls.read().map(|it| (it.clone(), check(it))));
    let (mut rpcs, mut queue) = params.p1();
    for (call, verdict) in verdicts {
        match verdict {
            Ok(()) => queue.submit(call.caller, R::clone(&call)),
            Err(why) => rpcs.refuse(&call, why),
        }
    }
}

fn look_up<R: SocialRequest>(
    (mut queue, requests): (ResMut<RequestQueue<R>>, Res<Requests>),
    mut leaving: MessageReader<Leaving>,
    mut social: Social,
) {
    let queue = &mut *queue;
    let mut behind = BTreeSet::from_iter(queue.waiting.iter().map(|it| it.0));
    for (character, message) in take(&mut queue.new) {
        if message.name().is_none() && !behind.contains(&character) {
            let named = Err("it names nobody".into());
            queue.ready.push(ReadyRequest {
                character,
                message,
                named,
            });
        } else if queue.waiting.len() < MAX_WAITING_REQUESTS {
            behind.insert(character);
            queue.waiting.push((character, message));
        } else {
            social.answer(
                character,
                message.id(),
                Err("too many are asking; try again".into()),
            );
        }
    }
    for gone in leaving.read().filter(|it| behind.contains(&it.entity)) {
        for (_, message) in queue.waiting.iter().filter(|it| it.0 == gone.entity) {
            social.answer(
                gone.entity,
                message.id(),
                Err("you changed worlds; try again".into()),
            );
        }
    }
    if queue.reading == 0 && !queue.waiting.is_empty() {
        let batch = &queue.waiting[..queue.waiting.len().min(REQUESTS_PER_READ)];
        let names = batch
            .iter()
            .filter_map(|(_, it)| Name::parse(it.name()?, MAX_CHARACTER_NAME).ok());
        let (ids, names) = (Vec::new(), names.map(|it| it.shown).collect());
        let done = |world: &mut World, _, reply| _ = resolve::<R>(world, reply);
        if read_store(&requests, &ReadProfiles { ids, names }, done).is_ok() {
            queue.reading = batch.len();
        }
    }
}

fn resolve<R: SocialRequest>(world: &mut World, reply: Result<Profiles, Rejection>) -> Option<()> {
    let by_key = |found: Profiles| {
        BTreeMap::from_iter(
            found
                .profiles
                .into_iter()
                .map(|it| (names::key(&it.name), it)),
        )
    };
    let (found, queue) = (
        reply.map(by_key),
        world.get_resource_mut::<RequestQueue<R>>()?.into_inner(),
    );
    for (character, message) in queue.waiting.drain(..take(&mut queue.reading)) {
        let named = found.as_ref().map_err(Clone::clone).and_then(|found| {
            let profile = message.name().and_then(|name| found.get(&names::key(name)));
            profile
                .cloned()
                .ok_or_else(|| "nobody has that name".into())
        });
        queue.ready.push(ReadyRequest {
            character,
            message,
            named,
        });
    }
    Some(())
}

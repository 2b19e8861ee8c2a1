//! A world with movement, lockstep and delegated authority, and two clients that do no I/O.

use std::{sync::LazyLock, time::Duration};

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use evershard_assets::{
    MapKind, MapRow,
    maps::{Map, Maps},
};
use evershard_kernel::{Character, GatewayId, HostedWorld, Input, PluginSpec};
use evershard_plugins::{
    authority::{AuthorityPlugin, Delegation},
    base::{Facing, Name, Position},
    lockstep::{Lockstep, LockstepPlugin},
};
use evershard_protocol::{
    ids::CharacterId,
    lockstep::{Operation, Simulation, digest},
    proto::{
        node::Grant,
        relay::{Attach, Batch, SessionEvent, session_event::Kind},
        store::{CommitAnswer, HeldCharacter, WorldLoaded, WorldRow, commit_answer},
    },
    wire::{Event, Transmit, Viewer},
};
use evershard_space::GameSpec;

pub const SEED: u64 = 1;
/// The map of the released recording.
const MAP: &str = "harbor";

/// One with walls and no referee, and one with an open plane and a referee.
pub static GAMES: LazyLock<[GameSpec; 2]> = LazyLock::new(|| {
    let row = MapRow::new(MAP, MapKind::Public);
    let lockstep = LockstepPlugin::new().snapshot_every(10);
    let walled = Map::from_ascii(row.clone(), "......\n.#....\n.#..#.\n......");
    let refereed = lockstep.referee::<Checksum>();
    [game(walled, lockstep), game(Map::open_plane(row), refereed)]
});

fn game(map: Map, lockstep: LockstepPlugin) -> GameSpec {
    let mut catalog = evershard_plugins::catalog();
    for spec in [
        PluginSpec::new("authority", AuthorityPlugin),
        PluginSpec::new("lockstep", lockstep),
        PluginSpec::new("welcome", |app: &mut App| {
            _ = app.add_systems(Update, welcome)
        }),
    ] {
        catalog.insert(spec).unwrap();
    }
    GameSpec::new(catalog, Maps::new(vec![map]).unwrap())
}

/// Gives the first character the only seat of a match, and offers it a ball.
fn welcome(
    arrivals: Query<(Entity, &Character), Added<Character>>,
    mut lockstep: ResMut<Lockstep>,
    mut commands: Commands,
) {
    for (entity, character) in arrivals.iter().filter(|(_, it)| it.id() == CharacterId(1)) {
        // A recording may bring a match that is running, or full.
        let _ = lockstep.start(&Checksum(0).save());
        let _ = lockstep.add_player(character.id(), b"red");
        let delegation = Delegation::new()
            .component::<Position>(|_| Ok(()))
            .component::<Facing>(|_| Ok(()));
        let delegation = delegation.on_request().or_nearest().offered_to(entity);
        let (name, position) = ("ball".into(), Position::new(2.5, 0.5));
        commands.spawn((Name { name }, position, Facing::default(), delegation));
    }
}

/// A simulation that depends on every operation.
pub struct Checksum(u64);

impl Simulation for Checksum {
    fn load(state: &[u8]) -> Result<Self, String> {
        let bytes = state.try_into().map_err(|_| "a state has 8 bytes")?;
        Ok(Self(u64::from_le_bytes(bytes)))
    }

    fn save(&self) -> Vec<u8> {
        self.0.to_le_bytes().into()
    }

    fn step(&mut self, frame: u64, operations: &[Operation<'_>]) {
        self.0 = digest(format!("{} {frame} {operations:?}", self.0).as_bytes());
    }
}

pub fn loaded() -> WorldLoaded {
    let character = |id| HeldCharacter {
        id,
        account: id,
        name: format!("player{id}"),
        login: 1,
        ..HeldCharacter::default()
    };
    WorldLoaded {
        world: Some(WorldRow {
            id: 1,
            map: MAP.into(),
            epoch: 1,
            ..WorldRow::default()
        }),
        characters: vec![character(1), character(2)],
        ..WorldLoaded::default()
    }
}

#[derive(Default)]
pub struct Client {
    pub viewer: Viewer,
    pub is_dismissed: bool,
    pub heard: Vec<Transmit>,
    pub events: Vec<Event>,
    pub session: u64,
    attempt: u32,
}

pub struct Harness {
    pub world: HostedWorld,
    pub clients: [Client; 2],
    /// Of every tick so far.
    pub inboxes: Vec<Vec<Input>>,
    inbox: Vec<Input>,
}

impl Harness {
    /// Both clients are in the world.
    pub fn new(game: &GameSpec) -> Self {
        let mut harness = Self {
            world: HostedWorld::load(game, loaded(), SEED).unwrap(),
            clients: Default::default(),
            inboxes: Vec::new(),
            inbox: Vec::new(),
        };
        harness.connect(0);
        harness.connect(1);
        harness.tick();
        harness.tick();
        assert!(harness.clients.iter().all(|it| it.viewer.is_attached()));
        harness
    }

    /// Gives a client a new connection.
    pub fn connect(&mut self, index: usize) {
        let (client, id) = (&mut self.clients[index], index as u64 + 1);
        client.viewer.handle_disconnect();
        client.attempt += 1;
        client.session = id << 32 | u64::from(client.attempt);
        let attach = Attach {
            grant: Some(Grant {
                account: id,
                character: id,
                login: 1,
            }),
            attempt: client.attempt,
            view: 1,
            to_holder: false,
            crossing: false,
        };
        self.send(index, Kind::Attach(attach));
    }

    pub fn send(&mut self, index: usize, kind: Kind) {
        let (session, kind) = (self.clients[index].session, Some(kind));
        let event = SessionEvent {
            world: 1,
            session,
            kind,
        };
        self.inbox.push(Input::Session(GatewayId(1), event));
    }

    /// The world must not halt, nor send what a client cannot read.
    pub fn tick(&mut self) {
        for index in 0..self.clients.len() {
            self.clients[index].viewer.acknowledge();
            while let Some(transmit) = self.clients[index].viewer.poll_transmit() {
                let kind = match transmit {
                    Transmit::Frame(_, bytes) => Kind::Frame(bytes),
                    Transmit::Datagram(bytes) => Kind::Datagram(bytes),
                };
                self.send(index, kind);
            }
        }
        let inbox = std::mem::take(&mut self.inbox);
        self.inboxes.push(inbox.clone());
        let outbox = self.world.tick(inbox, &|| Duration::ZERO).unwrap();
        for (_, batch) in &outbox.batches {
            self.clients
                .iter_mut()
                .for_each(|client| client.receive(batch));
        }
        // A claim is left unanswered, as by a store that is down.
        if outbox.commit.is_some_and(|commit| commit.claims.is_empty()) {
            self.inbox.push(Input::Committed(CommitAnswer {
                result: commit_answer::Result::Applied.into(),
                ..CommitAnswer::default()
            }));
        }
    }
}

impl Client {
    fn receive(&mut self, batch: &Batch) {
        for (_, lane, bytes) in batch.deliveries().filter(|it| it.0 == self.session) {
            if lane == Batch::DATAGRAM {
                self.heard.push(Transmit::Datagram(bytes.clone()));
                self.viewer.handle_datagram(bytes).unwrap();
            } else {
                self.heard.push(Transmit::Frame(lane as u8, bytes.clone()));
                self.viewer.handle_frame(bytes).unwrap();
            }
        }
        self.is_dismissed |= batch.dismissed.iter().any(|it| it.session == self.session);
        self.events
            .extend(std::iter::from_fn(|| self.viewer.poll_event()));
    }
}

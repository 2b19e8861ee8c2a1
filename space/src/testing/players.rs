//! A test's players: their coming and going, their calls, and what they see.

use bevy_ecs::prelude::*;
use evershard_protocol::{
    lockstep::Inbox,
    proto::{
        game::CloseReason,
        node::{Done, Grant},
        relay::{Attach, SessionEvent, session_event::Kind},
        store::{HeldCharacter, Section},
    },
    wire::{CallId, CallOutcome, Event, View, Viewer},
};
use evershard_transport::impairment::Impairment;

use super::{
    TestWorld,
    disk::{self, WORLD},
    line::Line,
};
use crate::{
    StableId,
    basics::stable_id::IdRegistry,
    world::{GatewayId, Input},
};

/// One player of a [`TestWorld`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Player(pub(super) usize);

/// Where a test's player stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlayerStatus {
    /// It has a connection to this world.
    Connected,
    /// The test has cut its connection.
    Disconnected,
    /// It has left for the map of this name. [`TestWorld::join`] brings it back.
    Teleported(String),
    /// The world has closed its connection, with this reason and message.
    Closed(CloseReason, String),
}

pub(super) struct TestClient {
    pub grant: Grant,
    pub attempt: u32,
    pub view: u32,
    /// Its index is in the low half, so that a session leads back to it.
    pub session: u64,
    pub status: PlayerStatus,
    /// What its status becomes once the frames on the way have arrived.
    pub dismissal: Option<PlayerStatus>,
    pub destination: Option<String>,
    pub viewer: Viewer,
    pub awaits_view: bool,
    pub reads: bool,
    pub up: Line,
    pub down: Line,
    pub events: Vec<Event>,
    pub lockstep: Inbox,
    pub received: Vec<u8>,
}

impl TestClient {
    pub fn event(&self, kind: Kind) -> Input {
        Input::Session(
            GatewayId(1),
            SessionEvent {
                world: WORLD,
                session: self.session,
                kind: Some(kind),
            },
        )
    }

    pub fn attach(&mut self) -> Input {
        (self.view, self.awaits_view) = (self.view + 1, true);
        self.event(Kind::Attach(Attach {
            grant: Some(self.grant),
            attempt: self.attempt,
            view: self.view,
            to_holder: false,
        }))
    }

    pub fn is_entering(&self) -> bool {
        self.awaits_view && self.reads && self.status == PlayerStatus::Connected
    }

    fn hang_up(&mut self) {
        self.viewer.handle_disconnect();
        self.up.clear();
        self.down.clear();
        (self.status, self.dismissal) = (PlayerStatus::Disconnected, None);
    }

    fn connect(&mut self) -> Input {
        self.hang_up();
        (self.session, self.view, self.status) =
            (self.session + (1 << 32), 0, PlayerStatus::Connected);
        self.attach()
    }
}

impl TestWorld {
    /// Logs a character in, creating it at first use, and ticks until its client is in the world.
    ///
    /// # Panics
    ///
    /// If it is refused.
    #[track_caller]
    pub fn join(&mut self, name: &str) -> Player {
        match self.try_join(name, &[]) {
            Ok(player) => player,
            Err(why) => panic!("{name} was refused: {why}"),
        }
    }

    /// As [`join`](Self::join), with the creation bytes for a new character. The error is what
    /// a refused player would read.
    #[track_caller]
    pub fn try_join(&mut self, name: &str, creation: &[u8]) -> Result<Player, String> {
        let player = self.begin_login(name, creation);
        self.await_entry(&[player]).map(|()| player)
    }

    /// Logs in `count` characters at once, named `player0` and so on.
    #[track_caller]
    pub fn join_many(&mut self, count: usize) -> Vec<Player> {
        let players: Vec<Player> = (0..count)
            .map(|index| self.begin_login(&format!("player{index}"), &[]))
            .collect();
        assert_eq!(self.await_entry(&players), Ok(()));
        players
    }

    /// Cuts the connection. The character stays for the grace period.
    pub fn disconnect(&mut self, player: Player) {
        let client = &mut self.clients[player.0];
        self.inbox.push(client.event(Kind::Detach(Done {})));
        client.hang_up();
    }

    /// Resumes on a new connection, and ticks until the client is in the world or refused.
    #[track_caller]
    pub fn resume(&mut self, player: Player) -> Result<(), String> {
        let client = &mut self.clients[player.0];
        client.attempt += 1;
        self.inbox.push(client.connect());
        self.await_entry(&[player])
    }

    /// Logs out, and ticks until the character is saved and gone.
    #[track_caller]
    pub fn log_out(&mut self, player: Player) {
        self.clients[player.0].viewer.log_out();
        self.run_until(|world| *world.status(player) != PlayerStatus::Connected);
    }

    /// Whether the player is connected, and if not, why.
    pub fn status(&self, player: Player) -> &PlayerStatus {
        &self.clients[player.0].status
    }

    /// Has the player's client call an RPC.
    #[track_caller]
    pub fn call<T: prost::Name>(&mut self, player: Player, message: T) -> CallId {
        self.call_by_name(player, &T::full_name(), message.encode_to_vec())
    }

    /// Has the player's client send any bytes as an RPC.
    #[track_caller]
    pub fn call_by_name(&mut self, player: Player, name: &str, payload: Vec<u8>) -> CallId {
        let viewer = &mut self.clients[player.0].viewer;
        match viewer.call(name, payload.into(), viewer.view().map_or(0, View::tick)) {
            Ok(call) => call,
            Err(refused) => panic!("{refused}"),
        }
    }

    /// What became of a reliable call, once the client knows.
    pub fn outcome(&self, player: Player, call: CallId) -> Option<&CallOutcome> {
        self.events(player).iter().find_map(|event| match event {
            Event::Outcome {
                call: answered,
                outcome,
                ..
            } if *answered == call => Some(outcome),
            _ => None,
        })
    }

    /// The typed reply to a call, once the client has it.
    pub fn reply<R: prost::Message + Default>(&self, player: Player, call: CallId) -> Option<R> {
        match self.outcome(player, call)? {
            CallOutcome::Replied(bytes) => R::decode(bytes.clone()).ok(),
            _ => None,
        }
    }

    /// What the player's client has decoded.
    #[track_caller]
    pub fn view(&self, player: Player) -> &View {
        self.clients[player.0]
            .viewer
            .view()
            .expect("the player has never been in the world")
    }

    /// Every `T` that the world has called on this client.
    pub fn rpcs<T: prost::Name + Default>(&self, player: Player) -> Vec<T> {
        let wanted = T::full_name();
        let payloads = self.events(player).iter().filter_map(|event| match event {
            Event::Rpc { name, payload, .. } if *name == wanted => T::decode(payload.clone()).ok(),
            _ => None,
        });
        payloads.collect()
    }

    /// All that the client was told, oldest first, except for motion.
    pub fn events(&self, player: Player) -> &[Event] {
        &self.clients[player.0].events
    }

    /// Every byte that the world has sent this client.
    pub fn bytes_sent_to(&self, player: Player) -> &[u8] {
        &self.clients[player.0].received
    }

    /// Forgets every client's events and bytes so far.
    pub fn clear_history(&mut self) {
        for client in &mut self.clients {
            client.events.clear();
            client.received.clear();
        }
    }

    /// The player's character on the server.
    #[track_caller]
    pub fn entity(&self, player: Player) -> Entity {
        self.find(player)
            .expect("the character is not in the world")
    }

    /// The player's character on the server, if it is in the world.
    pub fn find(&self, player: Player) -> Option<Entity> {
        self.world()
            .resource::<IdRegistry>()
            .entity(self.id(player))
    }

    /// The id of the player's character.
    pub fn id(&self, player: Player) -> StableId {
        StableId {
            id: self.clients[player.0].grant.character,
        }
    }

    /// The id by which clients know an entity, once it is replicated or saved.
    pub fn id_of(&self, entity: Entity) -> Option<StableId> {
        self.world().resource::<IdRegistry>().id_of(entity)
    }

    /// A component of the player's character, on the server.
    pub fn get<C: Component>(&self, player: Player) -> Option<&C> {
        self.world().get(self.find(player)?)
    }

    /// Inserts components on the player's character.
    #[track_caller]
    pub fn insert(&mut self, player: Player, bundle: impl Bundle) {
        let entity = self.entity(player);
        self.world_mut().entity_mut(entity).insert(bundle);
    }

    /// Makes the player's link a bad one, towards the world and from it.
    pub fn set_link(&mut self, player: Player, up: Impairment, down: Impairment) {
        self.clients[player.0].up.set_impairment(up);
        self.clients[player.0].down.set_impairment(down);
    }

    /// Has the client throw away what it is sent, while it stays connected.
    pub fn stop_reading(&mut self, player: Player) {
        self.clients[player.0].reads = false;
    }

    /// The version and bytes of one of a character's sections, as last committed.
    pub fn saved_section(&self, player: Player, section: &str) -> Option<(u32, &[u8])> {
        let (character, _) = self.disk.characters.get(&self.id(player).id)?;
        let saved = character
            .sections
            .iter()
            .find(|saved| saved.name == section)?;
        Some((saved.version, &saved.data))
    }

    /// The character's [`Summary`](crate::Summary), as last committed.
    pub fn saved_summary(&self, player: Player) -> Option<&[u8]> {
        self.disk
            .summaries
            .get(&self.id(player).id)
            .map(Vec::as_slice)
    }

    /// Stores a section for a character that is not in the world, as another build might have.
    #[track_caller]
    pub fn store_section(
        &mut self,
        name: &str,
        section: &str,
        version: u32,
        data: Vec<u8>,
    ) -> Player {
        let player = self.player_named(name, &[]);
        let (character, held) = self.disk.character(self.id(player).id);
        assert!(!*held, "{name} is in the world");
        character.creation = None;
        disk::update(
            &mut character.sections,
            vec![Section {
                name: section.into(),
                version,
                data: data.into(),
            }],
            &[],
        );
        player
    }

    fn player_named(&mut self, name: &str, creation: &[u8]) -> Player {
        if let Some(index) = self
            .disk
            .characters
            .values()
            .position(|(character, _)| character.name == name)
        {
            return Player(index);
        }
        let (index, id) = (self.clients.len(), self.clients.len() as u64 + 1);
        let character = HeldCharacter {
            id,
            account: id,
            name: name.into(),
            creation: Some(creation.to_vec().into()),
            ..HeldCharacter::default()
        };
        self.disk.characters.insert(id, (character, false));
        let line = |direction: u64| {
            Line::new(
                Impairment::default(),
                self.seed ^ (id * 2 + direction).rotate_left(32),
            )
        };
        self.clients.push(TestClient {
            grant: Grant {
                account: id,
                character: id,
                login: 0,
            },
            attempt: 0,
            view: 0,
            session: index as u64,
            status: PlayerStatus::Disconnected,
            dismissal: None,
            destination: None,
            viewer: Viewer::default(),
            awaits_view: false,
            reads: true,
            up: line(0),
            down: line(1),
            events: Vec::new(),
            lockstep: Inbox::default(),
            received: Vec::new(),
        });
        Player(index)
    }

    fn begin_login(&mut self, name: &str, creation: &[u8]) -> Player {
        let player = self.player_named(name, creation);
        // A new character that was refused is made anew, with this creation data.
        let (character, is_held) = self.disk.character(player.0 as u64 + 1);
        if character.creation.is_some() && !*is_held {
            character.creation = Some(creation.to_vec().into());
        }
        let client = &mut self.clients[player.0];
        (
            client.grant.login,
            client.attempt,
            client.viewer,
            client.reads,
        ) = (client.grant.login + 1, 0, Viewer::default(), true);
        self.inbox.push(client.connect());
        player
    }

    #[track_caller]
    fn await_entry(&mut self, players: &[Player]) -> Result<(), String> {
        self.run_until(|world| {
            !players
                .iter()
                .any(|player| world.clients[player.0].is_entering())
        });
        players
            .iter()
            .try_for_each(|&player| match self.status(player) {
                PlayerStatus::Closed(_, message) => Err(message.clone()),
                _ => Ok(()),
            })
    }
}

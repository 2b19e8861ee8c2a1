//! A test's players: their coming and going, their calls, and what they see.

use std::collections::BTreeSet;

use bytes::Bytes;
use evershard_protocol::{
    proto::{
        node::Done,
        placement::FindWorld,
        relay::session_event::Kind,
        store::{FindCharacter, IssueLogin, ListCharacters, Section},
    },
    wire::{CallId, CallOutcome, Event, View, Viewer},
};
use evershard_store::records::CharacterChanges;
use evershard_transport::impairment::Impairment;

use super::{PlayerStatus, TestWorld, client::TestClient};
use crate::prelude::*;

/// One player of a [`TestWorld`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Player(pub(crate) usize);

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
        let player = self.begin_login(self.current_id(), name, creation);
        self.await_entry(&[player]).map(|()| player)
    }

    /// As [`join`](Self::join), into a world of another map, which is opened beside the first.
    #[track_caller]
    pub fn join_on(&mut self, map: &str, name: &str) -> Player {
        let world = self.open_map(map, "");
        let player = self.begin_login(world, name, &[]);
        assert_eq!(self.await_entry(&[player]), Ok(()));
        player
    }

    /// The Bevy world that the player is in, or was in last.
    pub fn world_of(&self, player: Player) -> &World {
        let hosted = self.hosted_world(self.clients[player.0].world);
        hosted.unwrap_or(&self.hosted).world()
    }

    /// Logs in `count` characters at once, named `player0` and so on.
    #[track_caller]
    pub fn join_many(&mut self, count: usize) -> Vec<Player> {
        let players: Vec<Player> = (0..count)
            .map(|index| self.begin_login(self.current_id(), &format!("player{index}"), &[]))
            .collect();
        assert_eq!(self.await_entry(&players), Ok(()));
        players
    }

    /// Cuts the connection. The character stays for the grace period.
    pub fn disconnect(&mut self, player: Player) {
        let client = &mut self.clients[player.0];
        let (world, detach) = (client.world, client.event(Kind::Detach(Done {})));
        client.hang_up();
        self.post(world, detach);
    }

    /// Resumes on a new connection, and ticks until the client is in the world or refused.
    #[track_caller]
    pub fn resume(&mut self, player: Player) -> Result<(), String> {
        let client = &mut self.clients[player.0];
        client.attempt += 1;
        let (world, attach) = (client.world, client.connect());
        self.post(world, attach);
        self.await_entry(&[player])
    }

    /// Logs out, and ticks until the character is saved and gone.
    ///
    /// # Panics
    ///
    /// If the game vetoes it.
    #[track_caller]
    pub fn log_out(&mut self, player: Player) {
        if let Err(why) = self.try_log_out(player) {
            panic!("the logout was vetoed: {why}");
        }
    }

    /// As [`log_out`](Self::log_out). The error is the reason of the game's veto.
    #[track_caller]
    pub fn try_log_out(&mut self, player: Player) -> Result<(), String> {
        let veto = |world: &Self| {
            world.clients[player.0]
                .viewer
                .logout_veto()
                .map(str::to_owned)
        };
        self.clients[player.0].viewer.log_out();
        self.run_until(|it| *it.status(player) != PlayerStatus::Connected || veto(it).is_some());
        veto(self).map_or(Ok(()), Err)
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
        find_entity(self.world_of(player), self.id(player).id)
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
        self.world_of(player).get(self.find(player)?)
    }

    /// Inserts components on the player's character.
    #[track_caller]
    pub fn insert(&mut self, player: Player, bundle: impl Bundle) {
        let entity = self.entity(player);
        self.in_turn(self.clients[player.0].world, |this| {
            this.world_mut().entity_mut(entity).insert(bundle);
        });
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
        let saved = self.saved(player).0.iter().find(|it| it.name == section)?;
        Some((saved.version, &saved.data))
    }

    /// The character's [`Summary`], as last committed.
    pub fn saved_summary(&self, player: Player) -> Option<&[u8]> {
        Some(&self.saved(player).1[..]).filter(|summary| !summary.is_empty())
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
        assert!(self.find(player).is_none(), "{name} is in the world");
        let (id, mut changes) = (CharacterId(self.id(player).id), CharacterChanges::default());
        let (name, data) = (section.to_owned(), data.into());
        let (key, written) = (
            (id, section.to_owned()),
            Section {
                name,
                version,
                data,
            },
        );
        changes.sections.insert(key, Some(written));
        changes.settled.insert(id);
        (self.store).transact(async |tx| tx.change_characters(&changes).await);
        self.clients[player.0].saved.take();
        player
    }

    fn saved(&self, player: Player) -> &(Vec<Section>, Bytes) {
        let TestClient { grant, saved, .. } = &self.clients[player.0];
        saved.get_or_init(|| {
            let (ids, account) = (
                BTreeSet::from([CharacterId(grant.character)]),
                grant.account,
            );
            let sections = (self.store).transact(async |tx| tx.character_sections(&ids).await);
            let listed = self
                .store
                .call(&ListCharacters { account })
                .characters
                .pop();
            (
                sections.into_values().flatten().collect(),
                listed.unwrap_or_default().summary,
            )
        })
    }

    #[track_caller]
    fn player_named(&mut self, name: &str, creation: &[u8]) -> Player {
        let known = self.clients.iter().position(|it| it.name == name);
        let index = known.unwrap_or(self.clients.len());
        (self.clients).extend(
            known
                .is_none()
                .then(|| TestClient::new(name, index as u64, self.seed)),
        );
        // One whose creation the game refused has been deleted.
        if known.is_none() || self.store.character_named(name) == 0 {
            let grant = &mut self.clients[index].grant;
            grant.character = self.store.create_character(grant.account, name, creation);
        }
        Player(index)
    }

    #[track_caller]
    fn begin_login(&mut self, world: u64, name: &str, creation: &[u8]) -> Player {
        let player = self.player_named(name, creation);
        let client = &mut self.clients[player.0];
        let (account, character) = (client.grant.account, client.grant.character);
        client.grant.login = self.store.call(&IssueLogin { account, character }).login;
        (client.attempt, client.viewer, client.reads) = (0, Viewer::default(), true);
        let attach = client.connect();
        // As the lobby does, it goes to the world that holds the character.
        let holder = self
            .store
            .call(&FindCharacter { account, character })
            .holder;
        let map = self.hosted_world(world).map(|it| it.info().row.map.clone());
        let find = FindWorld {
            map: map.unwrap_or_default(),
            character,
            ..FindWorld::default()
        };
        self.clients[player.0].world = match holder {
            0 => self.find_region(&find).flatten().unwrap_or(world),
            holder => holder,
        };
        self.post(self.clients[player.0].world, attach);
        player
    }

    #[track_caller]
    fn await_entry(&mut self, players: &[Player]) -> Result<(), String> {
        self.run_until(|world| !(players.iter()).any(|it| world.clients[it.0].is_entering()));
        players.iter().try_for_each(|&it| match self.status(it) {
            PlayerStatus::Closed(_, message) => Err(message.clone()),
            _ => Ok(()),
        })
    }
}

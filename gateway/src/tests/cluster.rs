//! The gateways under test, and a client of the game gateway.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_cluster::node::{Environment, Node};
use evershard_protocol::{
    ids::AccountId,
    proto::{
        PROTOCOL_VERSION,
        game::{hello::Proof, *},
        node::{Grant, Lease, Presence, Role},
    },
};
use evershard_transport::{Closed, Connection, Dialer, Inbound, Inbox, MemorySockets, Server};
use parking_lot::Mutex;
use prost::Message;

use super::{
    DEADLINE,
    coordinator::Coordinator,
    soon,
    space::{Applicant, Space},
    until,
};
use crate::game::{self, Game};

/// The world of the start map.
pub const START: u64 = 1;

pub struct Cluster {
    pub environment: Environment,
    pub sockets: MemorySockets,
    pub coordinator: Arc<Mutex<Coordinator>>,
    pub dialer: Dialer,
}

impl Cluster {
    pub async fn start() -> Self {
        let (environment, sockets) = (Environment::simulated(1), MemorySockets::default());
        Self {
            coordinator: Coordinator::start(&environment).await,
            dialer: Dialer::bind(Arc::new(sockets.clone()), &environment.random),
            environment,
            sockets,
        }
    }

    /// With a game gateway, and a space that runs [`START`] at epoch 1.
    pub async fn running() -> (Self, Game, Space) {
        let cluster = Self::start().await;
        let (game, space) = (cluster.game().await, cluster.space(1).await);
        cluster.host(&space, START, "");
        (cluster, game, space)
    }

    pub fn listen(&self, role: Role) -> (Node, Server) {
        let node = Node::new(role, &self.environment);
        let server = Server::bind(&self.sockets, ([127, 0, 0, 1], 0).into(), &node.random);
        (node, server.unwrap())
    }

    pub async fn game(&self) -> Game {
        let (node, server) = self.listen(Role::Game);
        game::start(node, server, Default::default()).await.unwrap()
    }

    pub async fn space(&self, epoch: u64) -> Space {
        Space::start(&self.environment, epoch).await
    }

    /// Lets appmgr know of a world.
    pub fn host(&self, space: &Space, world: u64, map: &str) {
        let placed = (map.to_owned(), space.route(world));
        self.coordinator.lock().worlds.insert(world, placed);
    }

    /// Lets the directory know of one.
    pub async fn publish(&self, space: &Space, world: u64) {
        let put = (self.environment.directory).put_route(space.route(world), DEADLINE);
        put.await.unwrap();
    }

    pub async fn leases(&self, role: Role) -> Vec<Lease> {
        self.environment.directory.leases(role).await.unwrap()
    }

    pub async fn token(&self, account: u64) -> Bytes {
        self.token_ending(account, &[]).await
    }

    /// A token with `store` after its random bytes.
    pub async fn token_ending(&self, account: u64, store: &[u8]) -> Bytes {
        let token = [&self.environment.random.bytes::<32>(), store].concat();
        let (directory, lifetime) = (&self.environment.directory, Duration::from_secs(30));
        let put = directory.put_token(&token, grant(account), lifetime);
        put.await.unwrap();
        token.into()
    }

    pub async fn connect(&self, game: &Game) -> Player {
        let (connection, inbox) = self.dialer.connect(&game.gateway()).await.unwrap();
        Player { connection, inbox }
    }

    /// How a connection with this proof is closed, before it is sent anything.
    pub async fn refusal(&self, game: &Game, proof: Proof) -> Closed {
        self.hello(game, proof, 1).await.next().await.unwrap_err()
    }

    pub async fn hello(&self, game: &Game, proof: Proof, attempt: u32) -> Player {
        let player = self.connect(game).await;
        player.send(to_game::Kind::Hello(Hello {
            protocol_version: PROTOCOL_VERSION,
            proof: Some(proof),
            attempt,
        }));
        player
    }

    /// A player who was welcomed.
    pub async fn join(&self, game: &Game, account: u64) -> Player {
        self.welcome(game, account).await.0
    }

    pub async fn welcome(&self, game: &Game, account: u64) -> (Player, Welcome) {
        let token = Proof::Token(self.token(account).await);
        // The attempt of a token must be ignored.
        let mut player = self.hello(game, token, 9).await;
        let welcome = player.welcome().await;
        (player, welcome)
    }

    /// A player whom a world of `space` has taken.
    pub async fn enter(&self, game: &Game, space: &mut Space, account: u64) -> (Player, Applicant) {
        let mut player = self.join(game, account).await;
        let applicant = space.admit().await;
        player.hears(space, applicant).await;
        (player, applicant)
    }

    pub async fn presence(&self, account: u64) -> Option<Presence> {
        let directory = &self.environment.directory;
        directory.presence(AccountId(account)).await.unwrap()
    }

    /// Waits until the gateway has nothing left of anyone, and `account` is not flagged online.
    pub async fn expect_empty(&self, game: &Game, account: u64) {
        until(async || game.sessions() == 0).await;
        assert_eq!(game.world_proxies(), 0);
        assert_eq!(self.presence(account).await, None);
    }

    #[track_caller]
    pub fn expect_metric(&self, line: &str) {
        let metrics = self.environment.metrics.render();
        assert!(metrics.lines().any(|shown| shown == line), "{metrics}");
    }
}

pub fn grant(account: u64) -> Grant {
    Grant {
        account,
        character: account + 100,
        login: 7,
    }
}

pub struct Player {
    pub connection: Connection,
    pub inbox: Inbox,
}

impl Player {
    pub fn send(&self, kind: to_game::Kind) {
        let frame = ToGame { kind: Some(kind) }.encode_to_vec();
        self.connection.send_frame(0, frame.into()).unwrap();
    }

    pub fn say(&self, bytes: impl Into<Bytes>) {
        self.send(to_game::Kind::World(bytes.into()));
    }

    /// Leaves once the gateway has all that was sent.
    pub async fn finish(&self) {
        let closed = Closed::new(CloseReason::LoggedOut, "");
        self.connection.finish(closed).await;
    }

    pub async fn next(&mut self) -> Result<from_game::Kind, Closed> {
        match soon(self.inbox.recv()).await? {
            Inbound::Frame(frame) => Ok(FromGame::decode(frame).unwrap().kind.unwrap()),
            datagram => panic!("expected a frame, not {datagram:?}"),
        }
    }

    pub async fn welcome(&mut self) -> Welcome {
        match self.next().await {
            Ok(from_game::Kind::Welcome(welcome)) => welcome,
            other => panic!("expected a welcome, not {other:?}"),
        }
    }

    /// The next frame of a world.
    pub async fn heard(&mut self) -> Result<Bytes, Closed> {
        loop {
            if let from_game::Kind::World(bytes) = self.next().await? {
                return Ok(bytes);
            }
        }
    }

    /// Checks that the next thing that the player hears is what `space` says now.
    pub async fn hears(&mut self, space: &Space, applicant: Applicant) {
        space.deliver(applicant, 0, "are you there");
        assert_eq!(self.heard().await.unwrap(), "are you there");
    }

    pub async fn closed(&mut self) -> CloseReason {
        self.heard().await.unwrap_err().reason
    }
}

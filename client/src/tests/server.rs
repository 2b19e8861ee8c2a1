//! Fakes of the two gateways.

use std::sync::Arc;

use evershard_protocol::proto::{
    game::hello::Proof,
    login,
    login::{Gateway, Reply, Request, reply, request},
};
use evershard_transport::{Connection, Inbound, Inbox, MemorySockets};
use parking_lot::Mutex;
use prost::Message;

use super::{
    soon,
    world::{TICK, World, hello},
};
use crate::{Account, Client, CloseReason, Closed, Connector, Random, Refusal};

/// Every account exists, with the password `secret`. Every player has a world of its own.
pub struct Server {
    pub connector: Connector,
    pub records: Arc<Mutex<Records>>,
    pub game: Gateway,
    sockets: MemorySockets,
}

#[derive(Default)]
pub struct Records {
    accounts: u64,
    pub created: Vec<String>,
    /// Each connection to the game gateway, in order.
    pub connections: Vec<GameConnection>,
    /// How the next logins end, in place of a pass.
    pub login_endings: Vec<CloseReason>,
}

pub struct GameConnection {
    token: bytes::Bytes,
    pub attempt: u32,
    pub world: Arc<Mutex<World>>,
    pub connection: Connection,
}

impl Server {
    pub fn start() -> Self {
        let (sockets, random) = (MemorySockets::default(), Random::from_seed(1));
        let bind = || {
            evershard_transport::Server::bind(&sockets, ([127, 0, 0, 1], 0).into(), &random)
                .unwrap()
        };
        let (login, game) = (bind(), bind());
        let server = Self {
            connector: Connector::from_parts(
                Arc::new(login.gateway()),
                Arc::new(sockets.clone()),
                random.fork(),
            ),
            records: Arc::default(),
            game: game.gateway(),
            sockets,
        };
        let (records, gateway) = (server.records.clone(), game.gateway());
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    Some(accepted) = login.accept() => {
                        tokio::spawn(serve_login(accepted, records.clone(), gateway.clone()))
                    }
                    Some(accepted) = game.accept() => tokio::spawn(serve_game(accepted, records.clone())),
                };
            }
        });
        server
    }

    pub async fn join(&self) -> Client {
        let playing = self.connector.play(Account::guest(), None);
        soon(playing).await.unwrap()
    }

    pub fn cut_off_game(&self, cut: bool) {
        self.sockets
            .set_cut(self.game.address.parse().unwrap(), cut);
    }

    pub fn attempts(&self) -> Vec<u32> {
        let records = self.records.lock();
        records.connections.iter().map(|it| it.attempt).collect()
    }

    pub fn last_connection(&self) -> Connection {
        let records = self.records.lock();
        records.connections.last().unwrap().connection.clone()
    }

    pub fn last_world(&self) -> Arc<Mutex<World>> {
        self.records
            .lock()
            .connections
            .last()
            .unwrap()
            .world
            .clone()
    }
}

async fn serve_login(
    (connection, mut inbox): (Connection, Inbox),
    records: Arc<Mutex<Records>>,
    game: Gateway,
) {
    let refuse = |reason: Refusal| {
        let (reason, message) = (reason.into(), format!("{reason:?}\x07"));
        reply::Kind::Refused(login::Refused { reason, message })
    };
    let mut account = 0;
    while let Ok(Inbound::Frame(frame)) = inbox.recv().await {
        let mut records = records.lock();
        let kind = Some(match Request::decode(frame).unwrap().kind.unwrap() {
            request::Kind::Register(_) => refuse(Refusal::AccountTaken),
            request::Kind::SignIn(typed) if typed.password != "secret" => {
                refuse(Refusal::WrongCredentials)
            }
            request::Kind::SignIn(_) | request::Kind::Guest(_) => {
                records.accounts += 1;
                account = records.accounts;
                let guest_key = Default::default();
                reply::Kind::SignedIn(login::SignedIn {
                    account,
                    guest_key,
                    ..Default::default()
                })
            }
            request::Kind::List(_) => reply::Kind::Characters(login::Characters {
                characters: vec![character("Zoë".into())],
            }),
            request::Kind::Create(create) => {
                records.created.push(create.name.clone());
                reply::Kind::Created(character(create.name))
            }
            request::Kind::Select(_) if let Some(reason) = records.login_endings.pop() => {
                return drop(connection.close(Closed::new(reason, "")));
            }
            request::Kind::Select(_) => reply::Kind::Selected(login::Selected {
                token: account.to_string().into(),
                game: Some(game.clone()),
                alternatives: Vec::new(),
                login: 1,
            }),
            _ => reply::Kind::Done(login::Done {}),
        });
        let _ = connection.send_frame(0, Reply { kind }.encode_to_vec().into());
    }
}

fn character(name: String) -> login::Character {
    login::Character {
        id: 1,
        name,
        ..Default::default()
    }
}

async fn serve_game((connection, mut inbox): (Connection, Inbox), records: Arc<Mutex<Records>>) {
    let Ok(Inbound::Frame(frame)) = inbox.recv().await else {
        return;
    };
    let hello = hello(frame);
    let (Proof::Token(token) | Proof::Ticket(token)) = hello.proof.unwrap();
    if token.is_empty() {
        return drop(connection.close(Closed::new(CloseReason::BadToken, "")));
    }
    for older in (records.lock().connections.iter()).filter(|it| it.token == token) {
        (older.connection).close(Closed::new(CloseReason::Displaced, ""));
    }
    let world = Arc::new(Mutex::new(World::new(token.clone())));
    records.lock().connections.push(GameConnection {
        token,
        attempt: hello.attempt,
        world: world.clone(),
        connection: connection.clone(),
    });
    let mut ticks = tokio::time::interval(TICK);
    while !world.lock().logged_out {
        tokio::select! {
            biased;
            _ = ticks.tick() => world.lock().tick(),
            inbound = inbox.recv() => match inbound {
                Ok(inbound) => world.lock().handle(inbound),
                Err(_) => return,
            },
        }
        for message in world.lock().outbox.drain(..) {
            let _ = match message {
                Inbound::Frame(frame) => connection.send_frame(0, frame),
                Inbound::Datagram(datagram) => connection.send_datagram(datagram),
            };
        }
    }
    let logged_out = Closed::new(CloseReason::LoggedOut, "");
    connection.finish(logged_out).await;
}

//! A login gateway under test, its client, and the requests that a client makes.

use std::{io, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use evershard_protocol::proto::{
    PROTOCOL_VERSION,
    game::CloseReason,
    login::{request::Kind as Ask, *},
    node::Role,
};
use evershard_transport::{
    AddressLimits, Connection, Dialer, Inbound, Inbox, MemorySockets, Sockets,
};
use prost::Message;

use super::{cluster::Cluster, soon};
use crate::login::{self, Login, PasswordCost, Settings};

pub const LOOPBACK: [u8; 4] = [127, 0, 0, 1];
pub const LIST: Ask = Ask::List(ListCharacters {});
pub const DONE: reply::Kind = reply::Kind::Done(Done {});

pub struct Site {
    pub cluster: Cluster,
    pub login: Login,
}

/// Sockets in memory that take this address, whichever they ask for.
struct At(MemorySockets, [u8; 4]);

impl Sockets for At {
    fn bind(&self, _: SocketAddr) -> io::Result<Arc<dyn quinn::AsyncUdpSocket>> {
        self.0.bind((self.1, 0).into())
    }
}

impl Site {
    pub async fn start() -> Self {
        Self::with(|_, _| {}).await
    }

    /// `198.51.100.0/24` is exempt from the limits on an address.
    pub async fn with(change: impl FnOnce(&mut Settings, &mut AddressLimits)) -> Self {
        let (mut settings, mut limits) = (Settings::default(), AddressLimits::default());
        settings.password_cost = PasswordCost::LOWEST;
        limits.exempt.push("198.51.100.0/24".parse().unwrap());
        change(&mut settings, &mut limits);
        let cluster = Cluster::start().await;
        let (node, server) = cluster.listen(Role::Login);
        let login = login::start(node, server.limiting(limits), settings);
        let login = login.await.unwrap();
        Self { cluster, login }
    }

    pub async fn connect(&self, address: [u8; 4]) -> Client {
        let sockets = Arc::new(At(self.cluster.sockets.clone(), address));
        let dialer = Dialer::bind(sockets, &self.cluster.environment.random);
        let (connection, inbox) = dialer.connect(&self.login.gateway()).await.unwrap();
        Client { connection, inbox }
    }

    pub async fn greeted(&self, address: [u8; 4]) -> Client {
        let mut client = self.connect(address).await;
        assert_eq!(client.ask(hello(PROTOCOL_VERSION)).await, DONE);
        client
    }

    /// Signs in on a connection of its own.
    pub async fn signed_in(&self, address: [u8; 4], request: Ask) -> SignedIn {
        self.greeted(address).await.signed_in(request).await
    }

    /// A guest with character 1, and the guest's account.
    pub async fn with_character(&self) -> (Client, u64) {
        let mut client = self.greeted(LOOPBACK).await;
        let account = client.signed_in(guest("")).await.account;
        client.expect_created(create("Zoë", 3), 1).await;
        (client, account)
    }
}

pub struct Client {
    pub connection: Connection,
    pub inbox: Inbox,
}

impl Client {
    pub fn send(&self, kind: Ask) {
        let frame = Request { kind: Some(kind) }.encode_to_vec();
        self.connection.send_frame(0, frame.into()).unwrap();
    }

    pub async fn ask(&mut self, kind: Ask) -> reply::Kind {
        self.send(kind);
        match soon(self.inbox.recv()).await {
            Ok(Inbound::Frame(frame)) => Reply::decode(frame).unwrap().kind.unwrap(),
            other => panic!("expected a reply, not {other:?}"),
        }
    }

    /// Returns the message, which must not show the server's secrets.
    pub async fn refused(&mut self, kind: Ask, reason: Refusal) -> String {
        match self.ask(kind).await {
            reply::Kind::Refused(it) if it.reason() == reason && !it.message.contains("secret") => {
                it.message
            }
            other => panic!("expected {reason:?}, not {other:?}"),
        }
    }

    pub async fn signed_in(&mut self, kind: Ask) -> SignedIn {
        match self.ask(kind).await {
            reply::Kind::SignedIn(signed_in) => signed_in,
            other => panic!("expected to be signed in, not {other:?}"),
        }
    }

    pub async fn expect_created(&mut self, kind: Ask, id: u64) {
        let created = self.ask(kind).await;
        assert!(matches!(created, reply::Kind::Created(new) if new.id == id));
    }

    pub async fn selected(&mut self) -> Selected {
        match self.ask(select(1)).await {
            reply::Kind::Selected(selected) => selected,
            other => panic!("expected a token, not {other:?}"),
        }
    }

    pub async fn closed(&mut self) -> CloseReason {
        soon(self.inbox.recv()).await.unwrap_err().reason
    }
}

pub fn hello(protocol_version: u32) -> Ask {
    Ask::Hello(Hello { protocol_version })
}

fn credentials(account: &str, password: &str) -> Credentials {
    let (account, password) = (account.into(), password.into());
    Credentials { account, password }
}

pub fn register(account: &str, password: &str) -> Ask {
    Ask::Register(credentials(account, password))
}

pub fn sign_in(account: &str, password: &str) -> Ask {
    Ask::SignIn(credentials(account, password))
}

pub fn guest(key: impl Into<Bytes>) -> Ask {
    Ask::Guest(Guest { key: key.into() })
}

pub fn create(name: &str, creation_bytes: usize) -> Ask {
    let (name, creation) = (name.into(), vec![9; creation_bytes].into());
    Ask::Create(CreateCharacter { name, creation })
}

pub fn delete(character: u64) -> Ask {
    Ask::Delete(DeleteCharacter { character })
}

pub fn select(character: u64) -> Ask {
    Ask::Select(SelectCharacter { character })
}

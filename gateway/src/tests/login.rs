use std::time::Duration;

use bytes::Bytes;
use evershard_protocol::proto::{
    PROTOCOL_VERSION,
    game::{CloseReason, hello::Proof},
    login::{Refusal::*, request::Kind as Ask, *},
    node::{Grant, Role},
};
use evershard_transport::{Connection, Inbound, Inbox};
use prost::Message;
use tokio::time::{Instant, advance};

use super::{cluster::Cluster, soon, until};
use crate::login::{self, AccountService, Login, PasswordCost, ServiceError, Settings, Verdict};

pub struct Client {
    pub connection: Connection,
    pub inbox: Inbox,
}

async fn start(cluster: &Cluster) -> Login {
    let (node, server) = cluster.listen(Role::Login);
    let settings = Settings {
        password_cost: PasswordCost::LOWEST,
        ..Settings::default()
    };
    login::start(node, server, settings).await.unwrap()
}

impl Client {
    async fn connect(cluster: &Cluster, login: &Login) -> Self {
        let (connection, inbox) = cluster.dial(&login.gateway()).await;
        Self { connection, inbox }
    }

    async fn greeted(cluster: &Cluster, login: &Login) -> Self {
        let mut client = Self::connect(cluster, login).await;
        assert_eq!(
            client.ask(hello(PROTOCOL_VERSION)).await,
            reply::Kind::Done(Done {})
        );
        client
    }

    /// A guest of a new login gateway, with character 1.
    async fn with_character(cluster: &Cluster) -> Self {
        let mut client = Self::greeted(cluster, &start(cluster).await).await;
        client.signed_in(guest("")).await;
        assert!(matches!(
            client.ask(create("Zoë", 3)).await,
            reply::Kind::Created(_)
        ));
        client
    }

    pub async fn ask(&mut self, kind: Ask) -> reply::Kind {
        let frame = Request { kind: Some(kind) }.encode_to_vec();
        self.connection.send_frame(0, frame.into()).unwrap();
        match soon(self.inbox.recv()).await {
            Ok(Inbound::Frame(frame)) => Reply::decode(frame).unwrap().kind.unwrap(),
            other => panic!("expected a reply, not {other:?}"),
        }
    }

    pub async fn refusal(&mut self, kind: Ask) -> Refusal {
        match self.ask(kind).await {
            reply::Kind::Refused(refused) if !refused.message.contains("secret") => {
                refused.reason()
            }
            other => panic!("expected a refusal that keeps the server's secrets, not {other:?}"),
        }
    }

    pub async fn signed_in(&mut self, kind: Ask) -> SignedIn {
        match self.ask(kind).await {
            reply::Kind::SignedIn(signed_in) => signed_in,
            other => panic!("expected to be signed in, not {other:?}"),
        }
    }

    async fn selected(&mut self) -> Selected {
        match self.ask(select(1)).await {
            reply::Kind::Selected(selected) => selected,
            other => panic!("expected a token, not {other:?}"),
        }
    }

    async fn closed(&mut self) -> CloseReason {
        self.inbox.recv().await.unwrap_err().reason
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

fn create(name: &str, creation_bytes: usize) -> Ask {
    let (name, creation) = (name.into(), vec![9; creation_bytes].into());
    Ask::Create(CreateCharacter { name, creation })
}

fn delete(character: u64) -> Ask {
    Ask::Delete(DeleteCharacter { character })
}

fn select(character: u64) -> Ask {
    Ask::Select(SelectCharacter { character })
}

const LIST: Ask = Ask::List(ListCharacters {});

#[tokio::test(start_paused = true)]
async fn a_registered_account_signs_in_whatever_its_case_or_form() {
    let cluster = Cluster::start().await;
    let login = start(&cluster).await;
    let mut first = Client::greeted(&cluster, &login).await;
    let account = first.signed_in(register("Zoë", "crème")).await.account;
    let mut second = Client::greeted(&cluster, &login).await;
    assert_eq!(
        second.refusal(register("ZOE\u{308}", "other")).await,
        AccountTaken
    );
    assert_eq!(
        second
            .signed_in(sign_in("ZOË", "cre\u{300}me"))
            .await
            .account,
        account
    );
    let mut third = Client::greeted(&cluster, &login).await;
    third.signed_in(register("bob", "crème")).await;

    let accounts = &cluster.books.lock().accounts;
    assert!(accounts["zoë"].password_hash.starts_with("$argon2id$"));
    assert_ne!(accounts["zoë"].password_hash, accounts["bob"].password_hash);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_account_is_answered_as_a_wrong_password_and_guesses_run_out() {
    let cluster = Cluster::start().await;
    let login = start(&cluster).await;
    Client::greeted(&cluster, &login)
        .await
        .signed_in(register("ada", "right"))
        .await;
    let mut client = Client::greeted(&cluster, &login).await;
    assert_eq!(
        client.ask(sign_in("ada", "wrong")).await,
        client.ask(sign_in("nobody", "wrong")).await
    );
    for _ in 0..3 {
        assert_eq!(
            client.refusal(sign_in("ada", "Right")).await,
            WrongCredentials
        );
    }
    assert_eq!(
        client.refusal(sign_in("ada", "right")).await,
        TooManyAttempts
    );
    assert_eq!(client.closed().await, CloseReason::Flooding);
    cluster
        .expect_metric(r#"evershard_login_refusals_total{reason="REFUSAL_WRONG_CREDENTIALS"} 5"#);
}

#[tokio::test(start_paused = true)]
async fn a_guest_returns_by_its_key_alone() {
    let cluster = Cluster::start().await;
    let login = start(&cluster).await;
    let first = Client::greeted(&cluster, &login)
        .await
        .signed_in(guest(""))
        .await;
    let stored = cluster.books.lock().accounts.keys().next().unwrap().clone();
    assert!(!stored.contains(&hex::encode(&first.guest_key)));
    let mut client = Client::greeted(&cluster, &login).await;
    assert_eq!(
        client.refusal(guest(first.guest_key.slice(1..))).await,
        WrongCredentials
    );
    assert_eq!(client.refusal(sign_in(&stored, "x")).await, BadAccountName);
    assert_eq!(
        client.refusal(register("ＧUEST:1", "x")).await,
        BadAccountName
    );
    assert_eq!(
        client.signed_in(guest(first.guest_key.clone())).await,
        first
    );
}

#[tokio::test(start_paused = true)]
async fn requests_out_of_order_or_with_bad_credentials_are_refused_by_name() {
    let cluster = Cluster::start().await;
    let mut client = Client::connect(&cluster, &start(&cluster).await).await;
    assert_eq!(client.refusal(guest("")).await, OutOfOrder);
    client.ask(hello(PROTOCOL_VERSION)).await;
    for request in [LIST, create("ada", 0), delete(1), select(1)] {
        assert_eq!(client.refusal(request).await, OutOfOrder);
    }
    assert_eq!(
        client.refusal(register("a\u{202e}b", "x")).await,
        BadAccountName
    );
    assert_eq!(client.refusal(register("ada", "")).await, BadPassword);
    assert_eq!(
        client.refusal(register("ada", &"x".repeat(1025))).await,
        BadPassword
    );
    client.signed_in(guest("")).await;
    assert_eq!(client.refusal(guest("")).await, OutOfOrder);
}

#[tokio::test(start_paused = true)]
async fn characters_are_created_listed_and_deleted_within_limits() {
    let cluster = Cluster::start().await;
    let mut client = Client::with_character(&cluster).await;
    let characters = vec![Character {
        id: 1,
        name: "Zoë".into(),
        summary: vec![9; 3].into(),
    }];
    assert_eq!(
        client.ask(LIST).await,
        reply::Kind::Characters(Characters { characters })
    );
    assert_eq!(
        client.refusal(create("zoe\u{308}", 0)).await,
        CharacterNameTaken
    );
    assert_eq!(client.refusal(create("", 0)).await, BadCharacterName);
    assert_eq!(client.refusal(create("ada", 1025)).await, CreationTooLarge);
    for number in 2..=8 {
        let created = client.ask(create(&format!("ada{number}"), 1024)).await;
        assert!(matches!(created, reply::Kind::Created(new) if new.id == number));
    }
    assert_eq!(client.refusal(create("ada9", 0)).await, TooManyCharacters);
    cluster.books.lock().held = true;
    assert_eq!(client.refusal(delete(1)).await, CharacterInWorld);
    cluster.books.lock().held = false;
    assert_eq!(client.ask(delete(1)).await, reply::Kind::Done(Done {}));
    for missing in [0, 1, u64::MAX] {
        assert_eq!(client.refusal(delete(missing)).await, NoSuchCharacter);
        assert_eq!(client.refusal(select(missing)).await, NoSuchCharacter);
    }
}

#[tokio::test(start_paused = true)]
async fn selecting_gives_a_token_that_a_game_gateway_takes_for_a_while() {
    let (cluster, game, mut space) = Cluster::running().await;
    let mut client = Client::with_character(&cluster).await;
    let (first, second) = (client.selected().await, client.selected().await);
    assert_eq!(second.game, Some(game.gateway()));
    let _player = cluster.hello(&game, Proof::Token(second.token), 0).await;
    let grant = Grant {
        account: 1,
        character: 1,
        login: 2,
    };
    assert_eq!(space.admit().await.attach.grant, Some(grant));
    advance(Settings::default().token_lifetime).await;
    let mut late = cluster.hello(&game, Proof::Token(first.token), 0).await;
    assert_eq!(late.closed().await, CloseReason::BadToken);
}

#[tokio::test(start_paused = true)]
async fn a_burst_fills_the_emptier_game_gateway_and_then_spreads() {
    let cluster = Cluster::start().await;
    let (busy, idle) = (cluster.game().await, cluster.game().await);
    let _players = (cluster.join(&busy, 1).await, cluster.join(&busy, 2).await);
    let leases = async || {
        cluster
            .environment
            .directory
            .leases(Role::Game)
            .await
            .unwrap()
    };
    until(async || leases().await.iter().any(|lease| lease.load == 2)).await;
    let mut client = Client::with_character(&cluster).await;
    let mut to_idle = 0;
    for _ in 0..10 {
        to_idle += usize::from(client.selected().await.game == Some(idle.gateway()));
    }
    assert_eq!(to_idle, 6);
}

#[tokio::test(start_paused = true)]
async fn missing_roles_are_told_apart() {
    let cluster = Cluster::start().await;
    let mut client = Client::with_character(&cluster).await;
    assert_eq!(client.refusal(select(1)).await, NoGameGateway);
    cluster.books.lock().store_down = true;
    assert_eq!(client.refusal(LIST).await, TryAgain);
    let mut client = Client::greeted(&cluster, &start(&cluster).await).await;
    for _ in 0..10 {
        assert_eq!(client.refusal(sign_in("ada", "x")).await, TryAgain);
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_is_foreign_silent_or_endless_is_closed() {
    let cluster = Cluster::start().await;
    let login = start(&cluster).await;
    let mut client = Client::connect(&cluster, &login).await;
    assert_eq!(
        client.refusal(hello(PROTOCOL_VERSION + 1)).await,
        ProtocolVersion
    );
    assert_eq!(client.closed().await, CloseReason::ProtocolVersion);

    let mut client = Client::connect(&cluster, &login).await;
    client.connection.send_frame(0, "GET /".into()).unwrap();
    assert_eq!(client.closed().await, CloseReason::ProtocolViolation);

    let (mut client, start) = (Client::greeted(&cluster, &login).await, Instant::now());
    assert_eq!(soon(client.closed()).await, CloseReason::TimedOut);
    assert!(start.elapsed() < Duration::from_secs(31));

    let mut client = Client::connect(&cluster, &login).await;
    for _ in 0..256 {
        client.ask(LIST).await;
    }
    assert_eq!(client.closed().await, CloseReason::Flooding);
    until(async || login.connections() == 0).await;
}

#[tokio::test(start_paused = true)]
async fn the_lease_has_the_advertised_host_and_bad_settings_are_named() {
    let cluster = Cluster::start().await;
    let start = async |advertise: &str, passes| {
        let (node, server) = cluster.listen(Role::Login);
        let mut settings = Settings::default();
        (settings.advertise, settings.password_cost.passes) = (Some(advertise.into()), passes);
        login::start(node, server, settings).await
    };
    let gateway = start("play.example", 1).await.unwrap().gateway();
    assert!(gateway.address.starts_with("play.example:"));
    let leases = cluster
        .environment
        .directory
        .leases(Role::Login)
        .await
        .unwrap();
    assert_eq!(leases[0].gateway, Some(gateway));
    for forwarded in ["play.example:443", "10.0.0.1:443", "[::1]:443"] {
        let login = start(forwarded, 1).await.unwrap();
        assert_eq!(login.gateway().address, forwarded);
    }
    assert!(
        start("::1", 1)
            .await
            .unwrap()
            .gateway()
            .address
            .starts_with("[::1]:")
    );
    assert!(
        start("a:b", 1)
            .await
            .err()
            .unwrap()
            .to_string()
            .contains("without a port")
    );
    assert!(
        start("a", 0)
            .await
            .err()
            .unwrap()
            .to_string()
            .contains("hashing cost")
    );
}

/// Takes four seconds to find any password wrong.
#[derive(Debug)]
struct SlowService;

#[async_trait::async_trait]
impl AccountService for SlowService {
    async fn check(&self, _: &str, _: &str) -> Result<Verdict, ServiceError> {
        tokio::time::sleep(Duration::from_secs(4)).await;
        Ok(Verdict::Wrong)
    }
}

#[tokio::test(start_paused = true)]
async fn a_queued_client_is_told_to_wait_and_keeps_its_time_to_sign_in() {
    let cluster = Cluster::start().await;
    let (node, server) = cluster.listen(Role::Login);
    let settings = Settings {
        account_service: Some(std::sync::Arc::new(SlowService)),
        sign_in_timeout: Duration::from_secs(2),
        ..Settings::default()
    };
    let login = login::start(node, server, settings).await.unwrap();
    let kind = Some(sign_in("ada", "guess"));
    let frame = Bytes::from(Request { kind }.encode_to_vec());
    let mut crowd = Vec::new();
    for _ in 0..65 {
        let client = crowd.push_mut(Client::greeted(&cluster, &login).await);
        client.connection.send_frame(0, frame.clone()).unwrap();
    }
    let last = crowd.last_mut().unwrap();
    assert!(matches!(last.inbox.recv().await, Ok(Inbound::Datagram(_))));
    assert!(matches!(last.inbox.recv().await, Ok(Inbound::Frame(_))));
    last.signed_in(guest("")).await;
}

use std::{sync::Arc, time::Duration};

use evershard_cluster::{calls::Caller, node::Node};
use evershard_protocol::proto::{
    PROTOCOL_VERSION,
    game::{CloseReason, hello::Proof},
    login::{Character, Refusal::*, reply},
    node::Role,
    store::{self, character_changed},
};
use evershard_transport::Inbound;
use ring::digest::{SHA256, digest};
use tokio::time::{Instant, advance, sleep};

use super::{
    cluster::{Cluster, START},
    login_client::*,
    until,
};
use crate::login::{self, AccountService, ServiceError, Settings, Verdict};

async fn stored(site: &Site, key: &str) -> store::Account {
    let caller = Caller::new(&Node::new(Role::Login, &site.cluster.environment));
    let found = caller.call(&store::FindAccount { key: key.into() }).await;
    found.unwrap().account.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_registered_account_signs_in_whatever_its_case_or_form() {
    let site = Site::start().await;
    let first = site.signed_in(LOOPBACK, register("Zoë", "crème")).await;
    let mut client = site.greeted(LOOPBACK).await;
    client
        .refused(register("ZOE\u{308}", "x"), AccountTaken)
        .await;
    assert_eq!(
        client.signed_in(sign_in("ZOË", "cre\u{300}me")).await,
        first
    );

    assert_eq!(
        site.signed_in(LOOPBACK, register("Zoë", "crème")).await,
        first
    );
    site.signed_in(LOOPBACK, register("bob", "crème")).await;
    let hash = stored(&site, "zoë").await.password_hash;
    assert!(hash.starts_with("$argon2id$"));
    assert_ne!(hash, stored(&site, "bob").await.password_hash);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_account_is_answered_as_a_wrong_password_and_guesses_run_out() {
    let site = Site::start().await;
    site.signed_in(LOOPBACK, register("ada", "right")).await;
    let mut client = site.greeted(LOOPBACK).await;
    let wrong = client.ask(sign_in("ada", "wrong")).await;
    assert_eq!(client.ask(sign_in("nobody", "wrong")).await, wrong);
    for _ in 0..3 {
        client
            .refused(sign_in("ada", "Right"), WrongCredentials)
            .await;
    }
    client
        .refused(sign_in("ada", "right"), TooManyAttempts)
        .await;
    assert_eq!(client.closed().await, CloseReason::Flooding);
    let metric = r#"evershard_login_refusals_total{reason="REFUSAL_WRONG_CREDENTIALS"} 5"#;
    site.cluster.expect_metric(metric);
}

#[tokio::test(start_paused = true)]
async fn registering_again_is_no_way_round_the_limit_on_guesses() {
    let (site, address) = (Site::start().await, [203, 0, 113, 1]);
    site.signed_in(address, register("ada", "right")).await;
    for guess in ["wrong"; 20].into_iter().chain(["right"]) {
        let mut client = site.greeted(address).await;
        client.refused(register("ada", guess), AccountTaken).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_guest_returns_by_its_key_alone_and_the_store_has_only_its_hash() {
    let site = Site::start().await;
    let first = site.signed_in(LOOPBACK, guest("")).await;
    let key = first.guest_key.clone();
    let hashed = format!("guest:{}", hex::encode(digest(&SHA256, &key)));
    assert_eq!(stored(&site, &hashed).await.id, first.account);
    let mut client = site.greeted(LOOPBACK).await;
    client
        .refused(guest(key.slice(1..)), WrongCredentials)
        .await;
    for request in [sign_in(&hashed, "x"), register("ＧUEST:1", "x")] {
        client.refused(request, BadAccountName).await;
    }
    assert_eq!(client.signed_in(guest(key)).await, first);
}

#[tokio::test(start_paused = true)]
async fn requests_out_of_order_or_with_bad_credentials_are_refused_by_name() {
    let site = Site::start().await;
    let mut client = site.connect(LOOPBACK).await;
    client.refused(guest(""), OutOfOrder).await;
    client.ask(hello(PROTOCOL_VERSION)).await;
    for (request, reason) in [
        (LIST, OutOfOrder),
        (create("ada", 0), OutOfOrder),
        (delete(1), OutOfOrder),
        (select(1), OutOfOrder),
        (register("a\u{202e}b", "x"), BadAccountName),
        (register("ada", ""), BadPassword),
        (register("ada", &"x".repeat(1025)), BadPassword),
    ] {
        client.refused(request, reason).await;
    }
    client.signed_in(guest("")).await;
    client.refused(guest(""), OutOfOrder).await;
}

#[tokio::test(start_paused = true)]
async fn characters_are_created_listed_and_deleted_within_limits() {
    let site = Site::start().await;
    let (mut client, _) = site.with_character().await;
    let coordinator = || site.cluster.coordinator.lock();
    let mut listed = async || match client.ask(LIST).await {
        reply::Kind::Characters(mut list) if list.characters.len() == 1 => {
            list.characters.remove(0)
        }
        other => panic!("expected one character, not {other:?}"),
    };
    let Character { id, name, .. } = listed().await;
    assert_eq!((id, &*name), (1, "Zoë"));
    let summary = "level 9".into();
    let characters = vec![store::ListedCharacter { id, name, summary }];
    coordinator().answer_next::<store::ListCharacters>(store::CharacterList { characters });
    assert_eq!(listed().await.summary, "level 9");

    client
        .refused(create("zoe\u{308}", 0), CharacterNameTaken)
        .await;
    client.refused(create("", 0), BadCharacterName).await;
    client.refused(create("ada", 1025), CreationTooLarge).await;
    for id in 2..=8 {
        let request = create(&format!("ada{id}"), 1024);
        client.expect_created(request, id).await;
    }
    client.refused(create("ada9", 0), TooManyCharacters).await;
    let (result, character) = (character_changed::Result::Held.into(), 1);
    let held = store::CharacterChanged { result, character };
    coordinator().answer_next::<store::DeleteCharacter>(held);
    client.refused(delete(1), CharacterInWorld).await;
    assert_eq!(client.ask(delete(1)).await, DONE);
    for missing in [0, 1, u64::MAX] {
        client.refused(delete(missing), NoSuchCharacter).await;
        client.refused(select(missing), NoSuchCharacter).await;
    }
}

#[tokio::test(start_paused = true)]
async fn selecting_gives_a_token_that_a_game_gateway_takes_for_a_while() {
    let site = Site::start().await;
    let (cluster, (mut client, account)) = (&site.cluster, site.with_character().await);
    let (game, mut space) = (cluster.game().await, cluster.space(1).await);
    cluster.host(&space, START, "");
    let (first, second) = (client.selected().await, client.selected().await);
    assert_eq!(second.game, Some(game.gateway()));
    let _player = cluster.hello(&game, Proof::Token(second.token), 0).await;
    let grant = space.admit().await.attach.grant.unwrap();
    assert_eq!(
        [grant.account, grant.character, grant.login],
        [account, 1, 2]
    );
    advance(Settings::default().token_lifetime).await;
    let late = cluster.refusal(&game, Proof::Token(first.token)).await;
    assert_eq!(late.reason, CloseReason::BadToken);
}

#[tokio::test(start_paused = true)]
async fn a_burst_fills_the_emptier_game_gateway_and_then_spreads() {
    let site = Site::start().await;
    let cluster = &site.cluster;
    let (busy, idle) = (cluster.game().await, cluster.game().await);
    let _players = (cluster.join(&busy, 1).await, cluster.join(&busy, 2).await);
    let leases = async || cluster.leases(Role::Game).await;
    until(async || leases().await.iter().any(|lease| lease.load == 2)).await;
    let (mut client, _) = site.with_character().await;
    let mut to_idle = 0;
    for _ in 0..10 {
        to_idle += usize::from(client.selected().await.game == Some(idle.gateway()));
    }
    assert_eq!(to_idle, 6);
}

#[tokio::test(start_paused = true)]
async fn missing_roles_are_told_apart() {
    let site = Site::start().await;
    let (mut client, _) = site.with_character().await;
    client.refused(select(1), NoGameGateway).await;
    site.cluster.coordinator.lock().store_down = true;
    client.refused(LIST, TryAgain).await;
    let mut client = site.greeted(LOOPBACK).await;
    for _ in 0..10 {
        client.refused(sign_in("ada", "x"), TryAgain).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_is_foreign_silent_or_endless_is_closed() {
    let site = Site::start().await;
    let mut client = site.connect(LOOPBACK).await;
    let newer = hello(PROTOCOL_VERSION + 1);
    client.refused(newer, ProtocolVersion).await;
    assert_eq!(client.closed().await, CloseReason::ProtocolVersion);

    let mut client = site.connect(LOOPBACK).await;
    client.connection.send_frame(0, "GET /".into()).unwrap();
    assert_eq!(client.closed().await, CloseReason::ProtocolViolation);

    let (mut client, start) = (site.greeted(LOOPBACK).await, Instant::now());
    assert_eq!(client.closed().await, CloseReason::TimedOut);
    assert!(start.elapsed() < Duration::from_secs(31));

    let mut client = site.connect(LOOPBACK).await;
    for _ in 0..256 {
        client.ask(LIST).await;
    }
    assert_eq!(client.closed().await, CloseReason::Flooding);
    until(async || site.login.connections() == 0).await;
}

#[tokio::test(start_paused = true)]
async fn the_lease_has_the_advertised_host_and_bad_settings_are_named() {
    let cluster = Cluster::start().await;
    let start = async |advertise: &str, passes| {
        let (node, server) = cluster.listen(Role::Login);
        let mut settings = Settings::default();
        (settings.advertise, settings.password_cost.passes) = (advertise.parse().ok(), passes);
        let started = login::start(node, server, settings).await;
        started.map(|login| login.gateway())
    };
    let gateway = start("play.example", 1).await.unwrap();
    assert!(gateway.address.starts_with("play.example:"));
    assert_eq!(cluster.leases(Role::Login).await[0].gateway, Some(gateway));
    for forwarded in ["play.example:443", "10.0.0.1:443", "[::1]:443"] {
        assert_eq!(start(forwarded, 1).await.unwrap().address, forwarded);
    }
    assert!(start("::1", 1).await.unwrap().address.starts_with("[::1]:"));
    let error = start("a", 0).await.unwrap_err();
    assert!(error.to_string().contains("hashing cost"), "{error}");
}

/// Takes four seconds to find any password wrong.
#[derive(Debug)]
struct SlowService;

#[async_trait::async_trait]
impl AccountService for SlowService {
    async fn check(&self, _: &str, _: &str) -> Result<Verdict, ServiceError> {
        sleep(Duration::from_secs(4)).await;
        Ok(Verdict::Wrong)
    }
}

#[tokio::test(start_paused = true)]
async fn a_queued_client_is_told_to_wait_and_keeps_its_time_to_sign_in() {
    let site = Site::with(|settings, _| {
        settings.account_service = Some(Arc::new(SlowService));
        settings.sign_in_timeout = Duration::from_secs(2);
    });
    let (site, mut crowd) = (site.await, Vec::new());
    for _ in 0..65 {
        let client = crowd.push_mut(site.greeted(LOOPBACK).await);
        client.send(sign_in("ada", "guess"));
    }
    let last = crowd.last_mut().unwrap();
    assert!(matches!(last.inbox.recv().await, Ok(Inbound::Datagram(_))));
    assert!(matches!(last.inbox.recv().await, Ok(Inbound::Frame(_))));
    last.signed_in(guest("")).await;
}

//! The limits on one address. The addresses exist only in memory.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use evershard_protocol::proto::{
    PROTOCOL_VERSION,
    game::CloseReason,
    login::{Refusal::*, reply},
    node::Role,
};
use evershard_transport::{AddressLimits, Dialer, MemorySockets, Sockets};
use tokio::time::advance;

use super::{
    cluster::Cluster,
    login::{Client, guest, hello, register, sign_in},
    soon, until,
};
use crate::login::{self, Login, PasswordCost, Settings};

const HOME: [u8; 4] = [192, 0, 2, 1];
const ELSEWHERE: [u8; 4] = [192, 0, 2, 2];
const EXEMPT: [u8; 4] = [198, 51, 100, 7];
const LOOPBACK: [u8; 4] = [127, 0, 0, 1];

/// Sockets that take this address, whichever they ask for.
struct At(MemorySockets, [u8; 4]);

impl Sockets for At {
    fn bind(&self, _: SocketAddr) -> io::Result<Arc<dyn quinn::AsyncUdpSocket>> {
        self.0.bind((self.1, 0).into())
    }
}

struct Site {
    cluster: Cluster,
    login: Login,
}

impl Site {
    async fn start(connections: usize, settings: Settings) -> Self {
        let cluster = Cluster::start().await;
        let (node, server) = cluster.listen(Role::Login);
        let server = server.limiting(AddressLimits {
            exempt: vec!["198.51.100.0/24".parse().unwrap()],
            connections,
            ..AddressLimits::default()
        });
        let settings = Settings {
            password_cost: PasswordCost::LOWEST,
            ..settings
        };
        let login = login::start(node, server, settings).await.unwrap();
        Self { cluster, login }
    }

    async fn connect(&self, address: [u8; 4]) -> Client {
        let sockets = Arc::new(At(self.cluster.sockets.clone(), address));
        let dialer = Dialer::bind(sockets, &self.cluster.environment.random);
        let (connection, inbox) = dialer.connect(&self.login.gateway()).await.unwrap();
        Client { connection, inbox }
    }

    async fn visit(&self, address: [u8; 4]) -> Client {
        let mut client = self.connect(address).await;
        client.ask(hello(PROTOCOL_VERSION)).await;
        client
    }

    async fn fail(&self, address: [u8; 4], name: &str, times: usize) {
        for _ in 0..times {
            let mut client = self.visit(address).await;
            let refusal = client.refusal(sign_in(name, "wrong")).await;
            assert_eq!(refusal, WrongCredentials);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_address_has_so_many_connections_unless_it_is_exempt() {
    let site = Site::start(2, Settings::default()).await;
    let mut clients = Vec::new();
    for address in [[HOME; 2].as_slice(), &[EXEMPT; 3], &[LOOPBACK; 3]].concat() {
        clients.push(site.visit(address).await);
    }

    let closed = soon(site.connect(HOME).await.connection.closed()).await;
    assert_eq!(closed.reason, CloseReason::TryAgain);
    assert_eq!(closed.message, "too many connections from this address");
    let metric = r#"evershard_gateway_limited_total{role="login",limit="connections"} 1"#;
    site.cluster.expect_metric(metric);
    let _other = site.visit(ELSEWHERE).await;

    drop(clients.remove(0));
    until(async || site.login.connections() == 8).await;
    site.visit(HOME).await;
}

#[tokio::test(start_paused = true)]
async fn guesses_at_a_name_run_out_alike_whether_it_exists_and_lock_nobody_else_out() {
    let site = Site::start(100, Settings::default()).await;
    for name in ["ada", "bob"] {
        (site.visit(HOME).await.signed_in(register(name, "right"))).await;
    }
    let mut answers = Vec::new();
    for name in ["ada", "nobody"] {
        site.fail(HOME, name, 20).await;
        let mut client = site.visit(HOME).await;
        match client.ask(sign_in(&name.to_uppercase(), "right")).await {
            reply::Kind::Refused(refused) if refused.reason() == TooManyAttempts => {
                answers.push(refused.message.replace(char::is_numeric, ""));
            }
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(answers[0], answers[1]);

    (site.visit(HOME).await.signed_in(sign_in("bob", "right"))).await;
    (site
        .visit(ELSEWHERE)
        .await
        .signed_in(sign_in("ada", "right")))
    .await;
    advance(Duration::from_secs(180)).await;
    (site.visit(HOME).await.signed_in(sign_in("ada", "right"))).await;
}

#[tokio::test(start_paused = true)]
async fn failures_and_sign_ins_are_counted_apart_and_across_connections() {
    let settings = Settings {
        sign_ins_per_address: 6,
        failures_per_address: 2,
        ..Settings::default()
    };
    let site = Site::start(100, settings).await;
    let right = || sign_in("ada", "right");
    (site.visit(EXEMPT).await.signed_in(register("ada", "right"))).await;
    site.fail(EXEMPT, "ada", 21).await;

    site.fail(HOME, "bob", 1).await;
    site.fail(HOME, "cy", 1).await;
    let refusal = site.visit(HOME).await.refusal(right()).await;
    assert_eq!(refusal, TooManyAttempts);

    for _ in 0..6 {
        site.visit(ELSEWHERE).await.signed_in(right()).await;
    }
    let refusal = site.visit(ELSEWHERE).await.refusal(guest("")).await;
    assert_eq!(refusal, TooManyAttempts);
}

#[tokio::test(start_paused = true)]
async fn new_accounts_run_out_but_those_who_have_one_still_sign_in() {
    let settings = Settings {
        accounts_per_address: 2,
        ..Settings::default()
    };
    let site = Site::start(100, settings).await;
    (site.visit(HOME).await.signed_in(register("ada", "right"))).await;
    let mut client = site.visit(HOME).await;
    assert_eq!(client.refusal(register("ada", "x")).await, AccountTaken);
    let key = client.signed_in(guest("")).await.guest_key;

    let mut client = site.visit(HOME).await;
    assert_eq!(client.refusal(guest("")).await, TooManyAccounts);
    assert_eq!(client.refusal(register("bob", "x")).await, TooManyAccounts);
    // What a client does that registers only if it has to.
    assert_eq!(client.refusal(register("ada", "right")).await, AccountTaken);
    client.signed_in(sign_in("ada", "right")).await;
    site.visit(HOME).await.signed_in(guest(key)).await;
    site.visit(ELSEWHERE).await.signed_in(guest("")).await;

    advance(Duration::from_secs(1800)).await;
    site.visit(HOME).await.signed_in(guest("")).await;
}

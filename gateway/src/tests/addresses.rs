//! The limits on one address. The addresses exist only in memory.

use std::time::Duration;

use evershard_protocol::proto::{game::CloseReason, login::Refusal::*};
use tokio::time::advance;

use super::{login_client::*, soon, until};

const HOME: [u8; 4] = [192, 0, 2, 1];
const ELSEWHERE: [u8; 4] = [192, 0, 2, 2];
const EXEMPT: [u8; 4] = [198, 51, 100, 7];

async fn fail(site: &Site, address: [u8; 4], name: &str, times: usize) {
    for _ in 0..times {
        let mut client = site.greeted(address).await;
        client.refused(sign_in(name, "x"), WrongCredentials).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_address_has_so_many_connections_unless_it_is_exempt() {
    let site = Site::with(|_, limits| limits.connections = 2).await;
    let mut clients = Vec::new();
    for address in [[HOME; 2].as_slice(), &[EXEMPT; 3], &[LOOPBACK; 3]].concat() {
        clients.push(site.greeted(address).await);
    }

    let closed = soon(site.connect(HOME).await.connection.closed()).await;
    assert_eq!(closed.reason, CloseReason::TryAgain);
    assert_eq!(closed.message, "too many connections from this address");
    let metric = r#"evershard_gateway_limited_total{role="login",limit="connections"} 1"#;
    site.cluster.expect_metric(metric);
    let _other = site.greeted(ELSEWHERE).await;

    drop(clients.remove(0));
    until(async || site.login.connections() == 8).await;
    site.greeted(HOME).await;
}

#[tokio::test(start_paused = true)]
async fn guesses_at_a_name_run_out_alike_whether_it_exists_and_lock_nobody_else_out() {
    let site = Site::start().await;
    for name in ["ada", "bob"] {
        site.signed_in(HOME, register(name, "right")).await;
    }
    let mut answers = Vec::new();
    for name in ["ada", "nobody"] {
        fail(&site, HOME, name, 20).await;
        let right = sign_in(&name.to_uppercase(), "right");
        let mut client = site.greeted(HOME).await;
        let message = client.refused(right, TooManyAttempts).await;
        answers.push(message.replace(char::is_numeric, ""));
    }
    assert_eq!(answers[0], answers[1]);

    site.signed_in(HOME, sign_in("bob", "right")).await;
    site.signed_in(ELSEWHERE, sign_in("ada", "right")).await;
    advance(Duration::from_secs(180)).await;
    site.signed_in(HOME, sign_in("ada", "right")).await;
}

#[tokio::test(start_paused = true)]
async fn failures_and_sign_ins_are_counted_apart_and_across_connections() {
    let site = Site::with(|it, _| (it.sign_ins_per_address, it.failures_per_address) = (6, 2));
    let (site, right) = (site.await, || sign_in("ada", "right"));
    site.signed_in(EXEMPT, register("ada", "right")).await;
    fail(&site, EXEMPT, "ada", 21).await;

    fail(&site, HOME, "bob", 1).await;
    fail(&site, HOME, "cy", 1).await;
    let mut client = site.greeted(HOME).await;
    client.refused(right(), TooManyAttempts).await;

    for _ in 0..6 {
        site.signed_in(ELSEWHERE, right()).await;
    }
    let mut client = site.greeted(ELSEWHERE).await;
    client.refused(guest(""), TooManyAttempts).await;
}

#[tokio::test(start_paused = true)]
async fn new_accounts_run_out_but_those_who_have_one_still_sign_in() {
    let site = Site::with(|settings, _| settings.accounts_per_address = 2).await;
    site.signed_in(HOME, register("ada", "right")).await;
    let mut client = site.greeted(HOME).await;
    client.refused(register("ada", "x"), AccountTaken).await;
    let key = client.signed_in(guest("")).await.guest_key;

    let mut client = site.greeted(HOME).await;
    client.refused(guest(""), TooManyAccounts).await;
    client.refused(register("bob", "x"), TooManyAccounts).await;
    // What a client does that registers only if it has to.
    client.signed_in(register("ada", "right")).await;
    site.signed_in(HOME, guest(key)).await;
    site.signed_in(ELSEWHERE, guest("")).await;

    advance(Duration::from_secs(1800)).await;
    site.signed_in(HOME, guest("")).await;
}

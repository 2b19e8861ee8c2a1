//! How players reach a cluster: nginx, the studio's accounts, certificates, forwarded ports and storms.

use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use evershard_client::{Account, CallOutcome, Connector, Refusal};
use evershard_test_servers::Nginx;
use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    forwarder::Forwarder,
    harness::{Cluster, discover, join, metric, ping, soon},
    nginx::configuration,
    support::{PASSWORD, Server, ctl, run, wait_until},
};

#[tokio::test(flavor = "multi_thread")]
async fn nginx_spreads_clients_and_passes_over_logins_that_cannot_serve() {
    let cluster = Cluster::start();
    let _game = cluster.add("game", &[]);
    let logins = [(); 2].map(|()| cluster.add("login", &[]));
    let front = |logins: [&Server; 2]| {
        let names = [
            ("login-1:7450", logins[0].url.as_str()),
            ("login-2:7450", &logins[1].url),
            ("appmgr:7450", &cluster.appmgr.url),
        ];
        Nginx::start(|address| configuration(address, &names))
    };
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = async |nginx: &Nginx, path| http.get(nginx.url() + path).send().await.unwrap();
    let named = async |nginx: &Nginx| {
        let mut addresses = BTreeSet::new();
        for _ in 0..4 {
            let answer: Value = get(nginx, "/login").await.json().await.unwrap();
            addresses.insert(answer["address"].as_str().unwrap().to_owned());
        }
        addresses.len()
    };
    let nginx = front(logins.each_ref());
    assert_eq!(named(&nginx).await, 2);
    for public in ["/game", "/", "/viewer/", "/client/index.js"] {
        assert_eq!(get(&nginx, public).await.status(), 200, "{public}");
    }
    for private in ["/metrics", "/readyz", "/console/", "//admin/nodes", "/ws/x"] {
        assert_eq!(get(&nginx, private).await.status(), 404, "{private}");
    }

    let astray = cluster.backing.start("login", &["--redis-prefix", "other"]);
    assert_eq!(astray.get("/login").0, 503);
    assert_eq!(named(&front([&astray, &logins[1]])).await, 1);

    let [mut first, _second] = logins;
    first.process.signal(Signal::STOP);
    assert_eq!(named(&nginx).await, 1);
    first.process.kill();
    let ada = join(&nginx.url(), "ada").await;
    assert_eq!(ping(&ada).await, CallOutcome::Applied);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_appmgr_logs_a_url_by_which_ctl_reaches_it_over_https_and_leads_to_its_console() {
    let mut cluster = Cluster::start();
    let line = cluster.appmgr.process.log_line("other machines use");
    let url = line.split(' ').find(|word| word.starts_with("https://"));
    assert!(run(&mut ctl(url.unwrap(), "maps")).json().is_array());

    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let console = http.get(format!("{}/console/", cluster.appmgr.url)).send();
    let console = console.await.unwrap();
    let origin = console.url().origin().ascii_serialization();
    assert_ne!(origin, cluster.appmgr.url);
    assert!(console.text().await.unwrap().contains("Evershard console"));
}

/// The URL of a studio's service. Whatever the name, it knows one account.
async fn accounts_service() -> String {
    let check = async |headers: HeaderMap, Json(typed): Json<Value>| {
        assert_eq!(headers["authorization"], "Bearer studio-token");
        let (status, body) = match typed["password"].as_str().unwrap() {
            PASSWORD => (StatusCode::OK, json!({ "id": 42 })),
            "banned" => (StatusCode::FORBIDDEN, json!({ "banned": "unpaid" })),
            "crash" => (StatusCode::INTERNAL_SERVER_ERROR, Value::Null),
            "hang" => std::future::pending().await,
            _ => (StatusCode::UNAUTHORIZED, Value::Null),
        };
        (status, Json(body))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, Router::new().route("/check", post(check))).into_future());
    format!("http://{address}/check?key=studio-key")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_studios_service_checks_accounts_and_its_failures_are_no_wrong_password() {
    let (cluster, url) = (Cluster::start(), accounts_service().await);
    let _game = cluster.add("game", &[]);
    let flags = ["--accounts-url", &url, "--accounts-token=studio-token"];
    let server = cluster.add("login", &flags);
    let connector = Connector::new(&server.url).unwrap();
    let mut login = soon(connector.log_in()).await.unwrap();
    for (password, reason) in [
        ("guess", Refusal::WrongCredentials),
        ("banned", Refusal::Banned),
        ("crash", Refusal::AccountsUnavailable),
        ("hang", Refusal::AccountsUnavailable),
    ] {
        let refused = login.sign_in("ada", password).await.unwrap_err();
        assert_eq!(refused.refusal(), Some(reason), "{password}");
    }
    let refused = login.guest().await.unwrap_err();
    assert_eq!(refused.refusal(), Some(Refusal::NoGuests));
    let refused = login.register("ada", PASSWORD).await.unwrap_err();
    assert_eq!(refused.refusal(), Some(Refusal::NoRegistration));
    drop(login);

    let me = cluster.join("ada").await.view(|view| view.my_id());
    assert_eq!(cluster.join("renamed").await.view(|view| view.my_id()), me);
    let counted = r#"login_refusals_total{reason="REFUSAL_ACCOUNTS_UNAVAILABLE"} 2"#;
    assert!(server.get("/metrics").1.contains(counted));
    server.process.signal(Signal::TERM);
    let log = server.process.finish().stderr;
    assert!(
        log.contains("500") && !log.contains("studio-") && !log.contains(PASSWORD),
        "{log}"
    );
}

/// Writes a fresh `cert` and `key`, and returns what discovery should say of them.
fn write_certificate(folder: &Path) -> Value {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let pem = |label, der: &[u8]| {
        let text = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, der);
        format!("-----BEGIN {label}-----\n{text}\n-----END {label}-----\n")
    };
    let key = made.signing_key.serialize_der();
    fs::write(folder.join("cert"), pem("CERTIFICATE", made.cert.der())).unwrap();
    fs::write(folder.join("key"), pem("PRIVATE KEY", &key)).unwrap();
    let hash = ring::digest::digest(&ring::digest::SHA256, made.cert.der());
    json!([hex::encode(hash)])
}

#[tokio::test(flavor = "multi_thread")]
async fn certificates_are_reloaded_under_connected_clients_and_a_bad_one_is_ignored() {
    let (cluster, folder) = (Cluster::start(), tempfile::tempdir().unwrap());
    let [cert, key] = ["cert", "key"].map(|it| folder.path().join(it).display().to_string());
    let flags = ["--cert", &cert, "--key", &key];
    run(cluster.backing.command("game").args(flags)).assert_failed_with(flags[1]);
    let await_hashes = |hashes: &Value| {
        for path in ["/login", "/game"] {
            let is_current = || discover(&cluster.appmgr, path)["certificate_hashes"] == *hashes;
            wait_until("the certificate's hash", is_current);
        }
    };
    let first = write_certificate(folder.path());
    let (mut game, _login) = (cluster.add("game", &flags), cluster.add("login", &flags));
    await_hashes(&first);
    let ada = cluster.join("ada").await;

    fs::write(&key, "not a key").unwrap();
    game.process.log_line("keeping the old certificate");
    await_hashes(&first);
    cluster.join("bob").await;

    await_hashes(&write_certificate(folder.path()));
    cluster.join("cyd").await;
    assert_eq!(ping(&ada).await, CallOutcome::Applied);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_address_that_a_client_is_given_is_the_advertised_one() {
    let cluster = Cluster::start();
    let behind = async |role, host| {
        let forwarder = Forwarder::start(host).await;
        let flags = ["--listen", &forwarder.back, "--advertise", &forwarder.front];
        (cluster.add(role, &flags), forwarder)
    };
    let (game, to_game) = behind("game", "127.0.6.1").await;
    let (login, to_login) = behind("login", "127.0.6.2").await;
    for server in [&cluster.appmgr, &login] {
        assert_eq!(discover(server, "/login")["address"], to_login.front);
        assert_eq!(discover(server, "/game")["address"], to_game.front);
    }
    let ada = cluster.join("ada").await;
    assert!(to_login.clients() > 0 && to_game.clients() > 0);

    let (_next, to_next) = behind("game", "127.0.6.3").await;
    game.process.signal(Signal::TERM);
    assert!(game.process.finish().status.success());
    assert_eq!(ping(&ada).await, CallOutcome::Applied);
    assert!(to_next.clients() > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_storm_of_logins_queues_and_all_get_a_pass() {
    const CROWD: usize = 160;
    let cluster = Cluster::start();
    let _game = cluster.add("game", &[]);
    // The first to connect wait for the last, which on a busy machine takes long.
    let login = cluster.add("login", &["--sign-in-timeout", "600"]);
    let connector = Connector::new(&cluster.appmgr.url).unwrap();
    // All ask at once, however slowly they connect.
    let (connected, start) = (Arc::new(Semaphore::new(0)), CancellationToken::new());
    // A debug build's handshakes are so slow that many at once would outlast the login's lease.
    let dialling = Arc::new(Semaphore::new(4));
    let crowd = (0..CROWD).map(|number| {
        let (connector, name) = (connector.clone(), format!("pilot{number}"));
        let (connected, start, dialling) = (connected.clone(), start.clone(), dialling.clone());
        tokio::spawn(async move {
            let turn = dialling.acquire().await;
            let login = connector.log_in().await;
            drop(turn);
            connected.add_permits(1);
            start.cancelled().await;
            let mut login = login?;
            login.register(&name, PASSWORD).await?;
            let character = login.create_character(&name, &[]).await?;
            login.select(character.id).await
        })
    });
    let crowd = join_all(crowd);
    drop(soon(connected.acquire_many(CROWD as u32)).await.unwrap());
    start.cancel();
    wait_until("a queue", || {
        metric(&login, "login_queued_requests") != Some(0.0)
    });
    for pass in crowd.await {
        pass.unwrap().unwrap();
    }
    soon(connector.play(Account::named("pilot7", PASSWORD), None))
        .await
        .unwrap();
}

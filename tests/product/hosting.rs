//! A host inside the test's own process, and finding it. Every packet stays on loopback.

use std::{
    net::{SocketAddr, TcpListener, UdpSocket},
    time::Duration,
};

use evershard::{
    Game, Host, HostOptions, SuccessorState,
    client::{
        Account, Client, CloseReason, Connector, Point,
        lan::{Browser, FoundHost},
    },
};
use serde_json::json;
use tokio::time::timeout;

use crate::{
    scenario::ClientExt,
    support::{Server, TIMEOUT, dev, evershard, run, wait_for},
};

async fn host(options: HostOptions) -> Host {
    let game = Game::new("ships").version("1.2");
    game.host(options).await.unwrap()
}

async fn play(url: &str) -> Client {
    let account = Account::named("ada", "correct horse").register_if_missing();
    // Or it would look for a stopped host until the grace period is over.
    let connector = Connector::new(url).unwrap().with_resume(false);
    connector.play(account, None).await.unwrap()
}

fn browser() -> Browser {
    Browser::at("127.0.0.1:0".parse().unwrap()).unwrap()
}

async fn hear(browser: &mut Browser, wanted: impl Fn(&FoundHost) -> bool) -> FoundHost {
    let heard = timeout(TIMEOUT, async {
        loop {
            let host = browser.next().await.unwrap();
            if wanted(&host) {
                return host;
            }
        }
    });
    heard.await.expect("the host is heard")
}

#[tokio::test]
async fn a_stopped_host_tells_its_players_and_the_next_finds_them_saved() {
    let data = tempfile::tempdir().unwrap();
    let options = HostOptions::new().data(data.path());
    let first = host(options.clone()).await;
    let token = first.admin_token().to_owned();
    let ada = play(first.url()).await;
    ada.walk_to(1.5, 0.5).await;

    first.stop().await.unwrap();

    assert_eq!(ada.closed().await.reason, CloseReason::ShuttingDown);
    let second = host(options).await;
    assert_eq!(second.admin_token(), token);
    assert_eq!(
        play(second.url()).await.position(),
        Some(Point::new(1.5, 0.5))
    );
    second.stop().await.unwrap();
}

#[tokio::test]
async fn the_admin_token_opens_the_admin_api() {
    let host = host(HostOptions::new().spaces(2)).await;
    let ctl = |token| {
        run(evershard(&["--json", "ctl", host.url(), "nodes"]).env("EVERSHARD_ADMIN_TOKEN", token))
    };

    assert_eq!(ctl(host.admin_token()).json().as_array().unwrap().len(), 6);
    ctl("another").assert_failed_with("token");
    assert!(!format!("{host:?}").contains(host.admin_token()));
}

#[tokio::test]
async fn neither_a_failed_start_nor_a_stopped_host_keeps_a_port_or_the_folder() {
    // No other test uses this address, and the system hands out no port as low.
    let address = |port| SocketAddr::from(([127, 0, 7, 1], port));
    let first = 10_000 + (std::process::id() % 3000) as u16 * 3;
    let data = tempfile::tempdir().unwrap();
    let options = (HostOptions::new().data(data.path()))
        .address(address(0).ip())
        .port(first);
    let in_the_way = UdpSocket::bind(address(first + 2)).unwrap();

    let error = Game::new("ships").host(options.clone()).await.unwrap_err();
    let cause = format!("cannot listen on UDP {}", address(first + 2));
    assert!(error.to_string().contains(&cause), "{error}");

    drop(in_the_way);
    let host = host(options).await;
    assert_eq!(host.url(), format!("http://{}", address(first)));
    play(host.url()).await.log_out().await.unwrap();
    host.stop().await.unwrap();
    for port in first..first + 3 {
        UdpSocket::bind(address(port)).unwrap();
        TcpListener::bind(address(port)).unwrap();
    }
}

#[tokio::test]
async fn a_dropped_host_has_stopped_and_saved() {
    let data = tempfile::tempdir().unwrap();
    let first = host(HostOptions::new().data(data.path())).await;
    let ada = play(first.url()).await;

    drop(first);

    // The folder is free only once everything is saved.
    let lock = std::fs::File::open(data.path().join("lock")).unwrap();
    lock.try_lock().unwrap();
    assert_eq!(ada.closed().await.reason, CloseReason::ShuttingDown);
}

#[tokio::test]
async fn an_announced_host_is_found_joined_and_no_longer_listed_once_it_stops() {
    let mut browser = browser();
    let options = HostOptions::new().announce_to(browser.address().unwrap());
    let _unannounced = host(options.clone()).await;
    let den = host(options.announce("Ada's den")).await;

    let found = hear(&mut browser, |_| true).await;
    let said = [&*found.name, &found.game, &found.version, &found.url];
    assert_eq!(said, ["Ada's den", "ships", "1.2", den.url()]);
    assert_eq!((found.players, found.compatible), (0, true));
    let _ada = play(&found.url).await;
    hear(&mut browser, |host| host.players == 1).await;

    den.stop().await.unwrap();
    assert_eq!(browser.collect(Duration::from_secs(1)).await.unwrap(), []);
}

#[tokio::test]
async fn a_browser_passes_over_rubbish_and_answers_nothing() {
    let mut browser = browser();
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    sender.connect(browser.address().unwrap()).unwrap();
    let said = |name: &str| {
        json!({ "evershard": 2, "name": name, "game": "g", "version": "1", "port": 9, "players": 0 })
            .to_string()
    };
    let padded = said("long") + &" ".repeat(5000);
    for packet in [
        "",
        "{",
        &"[".repeat(1000),
        &padded,
        &said("\n"),
        &said("ok"),
    ] {
        sender.send(packet.as_bytes()).unwrap();
    }

    assert_eq!(hear(&mut browser, |_| true).await.name, "ok");

    sender.set_nonblocking(true).unwrap();
    assert!(sender.recv(&mut [0]).is_err());
}

#[tokio::test]
async fn a_host_answers_no_packet_at_the_port_that_it_announces_from() {
    let listener = UdpSocket::bind("127.0.0.1:0").unwrap();
    listener.set_read_timeout(Some(TIMEOUT)).unwrap();
    let options = HostOptions::new().announce_to(listener.local_addr().unwrap());
    let _host = host(options.announce("den")).await;
    let mut packet = [0; 1024];
    let (length, announcer) = listener.recv_from(&mut packet).unwrap();

    let asker = UdpSocket::bind("127.0.0.1:0").unwrap();
    asker.send_to(&packet[..length], announcer).unwrap();

    (0..2).for_each(|_| _ = listener.recv(&mut packet).unwrap());
    asker.set_nonblocking(true).unwrap();
    assert!(asker.recv(&mut packet).is_err());
}

#[tokio::test]
async fn bad_options_are_named() {
    let options = HostOptions::new().announce_to(browser().address().unwrap());
    let other_family = options.clone().announce_to("[::1]:9".parse().unwrap());
    for (options, cause) in [
        (options.clone().spaces(0), "at least one space"),
        (options.clone().assets("nowhere"), "nowhere"),
        (options.announce("n".repeat(65)), "1 to 64 bytes"),
        (other_family.announce("den"), "cannot announce itself"),
    ] {
        let error = Game::new("ships").host(options).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_host_that_quits_hands_over_everything_and_comes_back_as_a_player() {
    let (game, data) = (
        Game::new("ships").version("1.2"),
        tempfile::tempdir().unwrap(),
    );
    let options = HostOptions::new().successors().data(data.path());
    let first = host(options.clone()).await;
    let connector = Connector::new(first.url()).unwrap();
    let refused = (Game::new("ships").version("1.3"))
        .successor(&connector, HostOptions::new())
        .await;
    let refused = refused.unwrap_err().to_string();
    assert!(
        refused.contains("the game is ships 1.3 here, and ships 1.2 at the host"),
        "{refused}"
    );
    let leaver = game
        .successor(&connector, HostOptions::new())
        .await
        .unwrap();
    let mut heir = game
        .successor(&connector, HostOptions::new())
        .await
        .unwrap();
    assert_eq!(heir.state(), SuccessorState::Following { rank: Some(2) });
    leaver.stop().await.unwrap();
    assert_eq!(
        heir.changed().await,
        SuccessorState::Following { rank: Some(1) }
    );
    let owner = connector.play(Account::guest(), None).await.unwrap();
    let friend = connector.play(Account::guest(), None).await.unwrap();
    owner.walk_to(2.5, 0.5).await;
    // Its arrival is in no commit yet, as a rule.
    friend.walk_to(1.5, 0.5).await;
    let (key, world) = (owner.guest_key().unwrap().clone(), friend.world());
    friend.take_views();

    drop(owner);
    first.stop().await.unwrap();

    friend.fresh_view().await;
    let arrived = || friend.position() == Some(Point::new(1.5, 0.5));
    timeout(TIMEOUT, friend.wait_until(|_| arrived()))
        .await
        .unwrap()
        .unwrap();
    assert_eq!(friend.world(), world);
    let SuccessorState::Hosting { url, .. } = heir.state() else {
        panic!("{heir:?}");
    };
    let moved = game.host(options.clone()).await.unwrap_err();
    assert_eq!((moved.has_moved(), moved.moved_to()), (true, Some(&*url)));
    // The friend's connector has followed.
    let returned = game.successor(&connector, options.clone()).await.unwrap();
    let owner = connector
        .play(Account::returning_guest(key), None)
        .await
        .unwrap();
    assert_eq!(owner.position(), Some(Point::new(2.5, 0.5)));

    heir.stop().await.unwrap();
    owner.log_out().await.unwrap();
    returned.stop().await.unwrap();
    // It was the last host, so its folder has the game again.
    host(options).await.stop().await.unwrap();
}

#[test]
fn discover_lists_a_dev_that_announces_itself() {
    // Holding the port at one loopback address keeps it free at another.
    let reserved = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = format!("127.0.7.2:{}", reserved.local_addr().unwrap().port());
    let discover = || evershard(&["discover", "--listen", &address, "--seconds", "0.6"]);
    assert_eq!(run(discover().arg("--json")).json(), json!([]));

    let data = tempfile::tempdir().unwrap();
    let flags = ["--announce", "Ada's den", "--announce-to", &address];
    let server = Server::start(dev(data.path()).args(flags));

    let listed = wait_for("the host", || {
        run(discover().arg("--json")).json().get(0).cloned()
    });
    let expected = json!({
        "url": server.url, "name": "Ada's den", "game": "evershard",
        "version": env!("CARGO_PKG_VERSION"), "players": 0, "compatible": true,
    });
    assert_eq!(listed, expected);
    let row = wait_for("its row", || run(&mut discover()).stdout.get(1).cloned());
    assert!(row.starts_with(&server.url) && row.ends_with("Ada's den"));
}

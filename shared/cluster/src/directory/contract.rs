//! The directory's contract: each test runs once on each directory.

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::*;

pub const LONG: Duration = Duration::from_secs(600);
const BRIEF: Duration = Duration::from_millis(20);
/// From here on, a double cannot tell a number from the next.
const HUGE: u64 = 1 << 63;

macro_rules! on_each_directory {
    ($($test:ident,)*) => {
        mod memory {$(
            #[tokio::test(start_paused = true)]
            async fn $test() {
                super::$test(&super::MemoryDirectory::default()).await;
            }
        )*}
        #[cfg(feature = "redis")]
        mod redis {$(
            #[tokio::test]
            async fn $test() {
                use super::{Directory, RedisDirectory, Role};
                let redis = evershard_test_servers::Redis::start_with_few_commands();
                let secret = crate::secret::ClusterSecret::new(b"ours");
                let directory = RedisDirectory::new(&redis.url(), "test", &secret).unwrap();
                super::eventually(async || directory.leases(Role::Game).await.is_ok()).await;
                super::$test(&directory).await;
            }
        )*}
    };
}

on_each_directory! {
    leases_are_listed_by_role_and_id_as_last_renewed,
    a_token_is_redeemed_once,
    an_older_login_neither_replaces_nor_clears_a_newer_flag,
    a_route_never_falls_back_to_a_lower_epoch,
    everything_expires_unless_it_is_renewed,
}

pub async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    let met = async {
        while !condition().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    let deadline = timeout(Duration::from_secs(60), met);
    deadline.await.expect("the condition never came true");
}

pub fn route(epoch: u64) -> Route {
    Route {
        world: 7,
        epoch,
        ..Route::default()
    }
}

fn lease(node: u64, role: Role, load: u32) -> Lease {
    Lease {
        node,
        role: role.into(),
        address: "12:\0ü".into(),
        load,
        ..Lease::default()
    }
}

fn presence(login: u64, attempt: u32) -> Presence {
    Presence {
        game: 1,
        login,
        attempt,
    }
}

async fn leases_are_listed_by_role_and_id_as_last_renewed(directory: &dyn Directory) {
    let space = |node, load| lease(node, Role::Space, load);
    let game = lease(5, Role::Game, 0);
    for lease in [
        space(HUGE + 1, 0),
        space(10, 1),
        game,
        space(9, 0),
        space(10, 2),
    ] {
        directory.put_lease(lease, LONG).await.unwrap();
    }
    let spaces = directory.leases(Role::Space).await.unwrap();
    assert_eq!(spaces, [space(9, 0), space(10, 2), space(HUGE + 1, 0)]);
    assert_eq!(directory.leases(Role::Login).await.unwrap(), []);
}

async fn a_token_is_redeemed_once(directory: &dyn Directory) {
    let grant = Grant {
        account: 1,
        character: 2,
        login: u64::MAX,
    };
    directory.put_token(b"\0\xff", grant, LONG).await.unwrap();
    assert_eq!(directory.take_token(b"\0").await.unwrap(), None);
    let tries = join_all((0..8).map(|_| directory.take_token(b"\0\xff"))).await;
    let granted: Vec<_> = tries.into_iter().filter_map(Result::unwrap).collect();
    assert_eq!(granted, [grant]);
}

async fn an_older_login_neither_replaces_nor_clears_a_newer_flag(directory: &dyn Directory) {
    let (account, new) = (AccountId(1), presence(HUGE + 1, 1));
    let older = [presence(HUGE, 300), presence(HUGE + 1, 0)];
    for flag in older.into_iter().chain([new]).chain(older) {
        directory.put_presence(account, flag, LONG).await.unwrap();
    }
    for other in older.into_iter().chain([Presence { game: 2, ..new }]) {
        directory.clear_presence(account, other).await.unwrap();
    }
    assert_eq!(directory.presence(account).await.unwrap(), Some(new));
    assert_eq!(directory.presence(AccountId(2)).await.unwrap(), None);
    directory.clear_presence(account, new).await.unwrap();
    assert_eq!(directory.presence(account).await.unwrap(), None);
}

async fn a_route_never_falls_back_to_a_lower_epoch(directory: &dyn Directory) {
    let mut highest = 0;
    for epoch in [0, 255, 9, 256, 255, HUGE + 1, HUGE, u64::MAX] {
        directory.put_route(route(epoch), LONG).await.unwrap();
        highest = epoch.max(highest);
        let known = directory.route(WorldId(7)).await.unwrap();
        assert_eq!(known, Some(route(highest)));
    }
}

async fn everything_expires_unless_it_is_renewed(directory: &dyn Directory) {
    let (flag, grant) = (presence(1, 0), Grant::default());
    directory.put_token(b"t", grant, BRIEF).await.unwrap();
    for (id, lifetime) in [(1, BRIEF), (1, LONG), (2, LONG), (2, BRIEF)] {
        let (account, route) = (
            AccountId(id),
            Route {
                world: id,
                ..route(1)
            },
        );
        directory
            .put_presence(account, flag, lifetime)
            .await
            .unwrap();
        directory.put_route(route, lifetime).await.unwrap();
        directory
            .put_lease(lease(id, Role::Game, 0), lifetime)
            .await
            .unwrap();
    }
    let renewed = [lease(1, Role::Game, 0)];
    eventually(async || directory.leases(Role::Game).await.unwrap() == renewed).await;
    eventually(async || directory.route(WorldId(2)).await.unwrap().is_none()).await;
    assert_eq!(directory.presence(AccountId(2)).await.unwrap(), None);
    assert_eq!(directory.take_token(b"t").await.unwrap(), None);
    assert_eq!(directory.presence(AccountId(1)).await.unwrap(), Some(flag));
    assert!(directory.route(WorldId(1)).await.unwrap().is_some());
}

//! The store's contract: each test runs through a real dbmgr, once on each store.

/// Makes a test for each store of each `async fn name(Db)`.
macro_rules! on_each_store {
    ($($test:ident,)*) => {
        mod memory {$(
            #[tokio::test(start_paused = true)]
            async fn $test() {
                super::$test(super::Db::in_memory().await).await;
            }
        )*}
        mod sqlite {$(
            #[tokio::test]
            async fn $test() {
                super::$test(super::Db::on_sqlite().await).await;
            }
        )*}
        #[cfg(feature = "postgres")]
        mod postgres {$(
            #[tokio::test]
            async fn $test() {
                super::$test(super::Db::on_postgres().await).await;
            }
        )*}
    };
}

mod accounts;
mod actors;
mod claims;
mod commits;
mod copying;
mod credentials;
mod fixture;
mod identity;
mod layouts;
mod mail;
mod maintenance;
mod matches;
mod opening;
mod paging;
mod plugins;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_servers;
mod searches;
mod services;
mod sqlite;
mod support;
mod worlds;

use fixture::*;

//! appmgr on paused time, with a real dbmgr and fake spaces.

mod admin;
mod autoscaling;
#[cfg(feature = "console")]
mod browsers;
mod fake_space;
mod operators;
mod placing;
mod reconciling;

use std::{sync::Arc, time::Duration};

use axum::{body::Body, http::Request};
use evershard_assets::{MapKind, MapList, MapRow};
use evershard_cluster::{
    calls::Caller,
    node::{Environment, Node},
};
use evershard_protocol::{
    calls::Call,
    proto::{
        node::{Role, Route},
        placement::*,
        store::*,
    },
};
use evershard_store::MemoryStore;
use fake_space::FakeSpace;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use super::{Appmgr, Settings};
use crate::dbmgr;

const TOKEN: &str = "sesame";
const SECOND: Duration = Duration::from_secs(1);
const LINGER: Duration = Duration::from_secs(60);

struct Cluster {
    environment: Environment,
    store: MemoryStore,
    dbmgr: Node,
    appmgr: Appmgr,
    caller: Caller,
}

fn settings() -> Settings {
    Settings {
        admin_token: Some(TOKEN.into()),
        ..Settings::default()
    }
}

/// `harbor` seats two, and `wreck` is the dungeon.
fn maps() -> MapList {
    let harbor = MapRow {
        capacity: 2,
        ..MapRow::new("harbor", MapKind::Public)
    };
    let belt = MapRow::new("belt", MapKind::Public);
    MapList::new(vec![harbor, belt, MapRow::new("wreck", MapKind::Dungeon)]).unwrap()
}

impl Cluster {
    async fn new() -> Self {
        Self::configured(|_| ()).await
    }

    async fn with_space() -> (Self, FakeSpace) {
        let cluster = Self::new().await;
        let space = cluster.space().await;
        (cluster, space)
    }

    async fn configured(change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = settings();
        change(&mut settings);
        Self::start(1, MemoryStore::default(), settings).await
    }

    async fn start(seed: u64, store: MemoryStore, settings: Settings) -> Self {
        let environment = Environment::simulated(seed);
        let node = |role| Node::new(role, &environment);
        let dbmgr = node(Role::Dbmgr);
        let started = dbmgr::start(dbmgr.clone(), Arc::new(store.clone()));
        started.await.unwrap();
        let appmgr = super::start(node(Role::Appmgr), maps(), settings);
        Self {
            appmgr: appmgr.await.unwrap(),
            caller: Caller::new(&node(Role::Game)),
            dbmgr,
            environment,
            store,
        }
    }

    /// Only the store is left of this cluster.
    async fn cold_start(self) -> Self {
        self.appmgr.node().kill();
        Self::start(2, self.store, settings()).await
    }

    async fn space(&self) -> FakeSpace {
        FakeSpace::start(&self.environment).await
    }

    async fn call<C: Call>(&self, request: C) -> C::Reply {
        self.caller.call(&request).await.unwrap()
    }

    async fn try_find(&self, map: &str, party: &str, full: &[u64]) -> Placed {
        let (map, party, full) = (map.into(), party.into(), full.into());
        self.call(FindWorld {
            map,
            party,
            full,
            ..FindWorld::default()
        })
        .await
    }

    async fn find(&self, map: &str, party: &str) -> Route {
        running(self.try_find(map, party, &[]).await)
    }

    async fn locate(&self, world: u64) -> Placed {
        self.call(LocateWorld { world }).await
    }

    async fn open_worlds(&self) -> Vec<u64> {
        let rows = self.call(ListWorlds::default()).await.worlds;
        rows.iter().map(|row| row.id).collect()
    }

    /// Has a world claim new characters, in the first commit of its epoch.
    async fn seat(&self, route: &Route, characters: u32) {
        let mut commit = Commit {
            world: route.world,
            epoch: route.epoch,
            seq: 1,
            ..Commit::default()
        };
        for index in 0..characters {
            let key = format!("{} {index}", route.world);
            let account = CreateAccount {
                key: key.clone(),
                ..CreateAccount::default()
            };
            let account = self.call(account).await.account.unwrap().id;
            let character = CreateCharacter {
                account,
                name: key.clone(),
                key,
                limit: 1,
                ..CreateCharacter::default()
            };
            commit.claims.push(Claim {
                account,
                character: self.call(character).await.character,
                login: 1,
                ..Claim::default()
            });
        }
        assert_eq!(self.call(commit).await.verdicts.len(), characters as usize);
    }

    /// `line` is a method and a path.
    async fn http_as(&self, authorization: Option<&str>, line: &str, body: &str) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(path);
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        let request = request.body(Body::from(body.to_owned())).unwrap();
        let response = self.appmgr.http().oneshot(request).await.unwrap();
        let status = response.status().as_u16();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await;
        (status, serde_json::from_slice(&body.unwrap()).unwrap())
    }

    async fn http(&self, line: &str, body: &str) -> (u16, Value) {
        let authorization = format!("Bearer {TOKEN}");
        self.http_as(Some(&authorization), line, body).await
    }

    /// The answer to a `GET` under `/admin`, which must succeed.
    async fn get(&self, path: &str) -> Value {
        let (status, answer) = self.http(&format!("GET /admin/{path}"), "").await;
        assert_eq!(status, 200, "{answer}");
        answer
    }
}

#[track_caller]
fn running(placed: Placed) -> Route {
    assert_eq!(placed.result(), placed::Result::Running, "{placed:?}");
    placed.route.unwrap()
}

async fn within(limit: Duration, condition: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + limit;
    while !condition().await {
        assert!(Instant::now() < deadline, "the condition never held");
        sleep(Duration::from_millis(50)).await;
    }
}

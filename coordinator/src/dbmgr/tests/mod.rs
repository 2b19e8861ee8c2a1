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
                let server = evershard_test_servers::Postgres::shared();
                super::$test(super::Db::at(&server.create_database()).await).await;
            }
        )*}
    };
}

mod accounts;
mod browsing;
mod claims;
mod commits;
mod copying;
mod identity;
mod mail;
mod matches;
mod opening;
mod paging;
mod plugins;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_servers;
mod services;
mod sqlite;
mod upkeep;
mod worlds;

use std::{path::PathBuf, sync::Arc};

use evershard_cluster::{
    calls::Caller,
    node::{Environment, Node},
    paging::load_world,
};
use evershard_protocol::{
    calls::Call,
    pages::PAGE_BYTES,
    proto::{node::Role, store::*},
};
use evershard_store::{MemoryStore, Store};
use tempfile::TempDir;

use super::{Dbmgr, SqliteStore, open_store};

struct Db {
    store: Arc<dyn Store>,
    dbmgr: Dbmgr,
    caller: Caller,
    /// None in memory.
    url: Option<String>,
    folder: Option<Arc<TempDir>>,
}

/// A loaded world, as its space would know it.
#[derive(Clone, Copy)]
struct World {
    id: u64,
    epoch: u64,
    seq: u64,
}

const SPACE: u64 = 7;

impl Db {
    async fn in_memory() -> Self {
        Self::start(Arc::new(MemoryStore::default()), None).await
    }

    async fn on_sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let db = Self::at(file(&folder).to_str().unwrap()).await;
        let folder = Some(Arc::new(folder));
        Self { folder, ..db }
    }

    async fn at(url: &str) -> Self {
        Self::start(open_store(url).await.unwrap(), Some(url.to_owned())).await
    }

    async fn start(store: Arc<dyn Store>, url: Option<String>) -> Self {
        Self::start_seeded(store, url, 1).await
    }

    async fn start_seeded(store: Arc<dyn Store>, url: Option<String>, seed: u64) -> Self {
        let environment = Environment::simulated(seed);
        let node = Node::new(Role::Dbmgr, &environment);
        Self {
            dbmgr: super::start(node, store.clone()).await.unwrap(),
            caller: Caller::new(&Node::new(Role::Space, &environment)),
            store,
            url,
            folder: None,
        }
    }

    /// Another dbmgr on the same data, with connections of its own.
    async fn another(&self) -> Self {
        let db = match &self.url {
            Some(url) => Self::at(url).await,
            None => Self::start(self.store.clone(), None).await,
        };
        let folder = self.folder.clone();
        Self { folder, ..db }
    }

    async fn restart(self) -> Self {
        self.dbmgr.node().kill();
        self.another().await
    }

    async fn call<C: Call>(&self, request: C) -> C::Reply {
        self.caller.call(&request).await.unwrap()
    }

    async fn account(&self, name: &str) -> Option<u64> {
        let create = CreateAccount {
            key: name.to_lowercase(),
            name: name.into(),
            password_hash: "hash".into(),
        };
        Some(self.call(create).await.account?.id)
    }

    async fn create(&self, account: u64, name: &str) -> CharacterChanged {
        self.call(CreateCharacter {
            account,
            key: name.to_lowercase(),
            name: name.into(),
            creation: "pilot".into(),
            limit: 2,
        })
        .await
    }

    /// A new character of an account, as login 1 would claim it.
    async fn character(&self, account: u64, name: &str) -> Claim {
        Claim {
            account,
            character: self.create(account, name).await.character,
            login: 1,
        }
    }

    async fn player(&self, name: &str) -> Claim {
        self.character(self.account(name).await.unwrap(), name)
            .await
    }

    /// Opens a world. The map `wreck` is a dungeon.
    async fn open_world(&self, map: &str, instance: &str) -> WorldRow {
        let open = OpenWorld {
            map: map.into(),
            dungeon: map == "wreck",
            instance: instance.into(),
            space: SPACE,
            terms: None,
            map_hash: 0,
        };
        self.call(open).await.world.unwrap()
    }

    async fn world(&self, map: &str) -> World {
        self.load(self.open_world(map, "0").await.id).await.0
    }

    async fn load(&self, id: u64) -> (World, WorldLoaded) {
        let loaded = load_world(&self.caller, loading(id, PAGE_BYTES))
            .await
            .unwrap();
        let epoch = loaded.world.as_ref().unwrap().epoch;
        (World { id, epoch, seq: 0 }, loaded)
    }

    async fn close(&self, world: World) {
        let close = CloseWorld {
            world: world.id,
            expected_epoch: world.epoch,
            keep_state: false,
        };
        assert_eq!(self.call(close).await.world, None);
    }

    async fn commit(&self, world: &mut World, fill: impl FnOnce(&mut Commit)) -> Vec<Verdict> {
        let answer = self.call(world.next(fill)).await;
        assert_eq!(answer.result(), commit_answer::Result::Applied);
        answer.verdicts
    }

    async fn claim(&self, world: &mut World, claim: Claim) -> verdict::Result {
        self.commit(world, |c| c.claims.push(claim)).await[0].result()
    }

    async fn enter(&self, world: &mut World, claim: Claim) -> HeldCharacter {
        let mut verdicts = self.commit(world, |c| c.claims.push(claim)).await;
        assert_eq!(verdicts[0].result(), verdict::Result::Granted);
        verdicts.remove(0).character.unwrap()
    }

    async fn release(&self, world: &mut World, player: Claim, destination: u64) {
        self.commit(world, |c| c.releases.push(release(player, destination)))
            .await;
    }

    async fn whereabouts(&self, player: Claim) -> Whereabouts {
        let (account, character) = (player.account, player.character);
        self.call(FindCharacter { account, character }).await
    }

    fn shows_metric(&self, line: &str) -> bool {
        let metrics = self.dbmgr.node().metrics.render();
        metrics.lines().any(|shown| shown == line)
    }
}

impl World {
    fn next(&mut self, fill: impl FnOnce(&mut Commit)) -> Commit {
        self.seq += 1;
        let mut commit = Commit {
            world: self.id,
            epoch: self.epoch,
            seq: self.seq,
            ..Commit::default()
        };
        fill(&mut commit);
        commit
    }
}

fn loading(world: u64, page_bytes: u32) -> LoadWorld {
    LoadWorld {
        world,
        space: SPACE,
        page_bytes,
    }
}

fn file(folder: &TempDir) -> PathBuf {
    folder.path().join("store.db")
}

fn section(name: &str, data: &str) -> Section {
    Section {
        name: name.into(),
        version: 1,
        data: data.to_owned().into(),
    }
}

fn write(player: Claim, name: &str, data: &str) -> CharacterWrite {
    CharacterWrite {
        character: player.character,
        sections: vec![section(name, data)],
        ..CharacterWrite::default()
    }
}

fn entity(entity: u64, name: &str, data: &str) -> EntityWrite {
    EntityWrite {
        entity,
        sections: vec![section(name, data)],
        ..EntityWrite::default()
    }
}

fn release(player: Claim, destination: u64) -> Release {
    Release {
        character: player.character,
        destination,
        ..Release::default()
    }
}

//! A dbmgr on a store, the calls that most tests make of it, and the parts of commits.

pub use std::{sync::Arc, time::Duration};

use evershard_cluster::node::{Environment, Node};
pub use evershard_cluster::{calls::Caller, paging::load_world};
use evershard_protocol::{calls::Call, pages::PAGE_BYTES, proto::node::Role};
pub use evershard_protocol::{ids::*, proto::store::*};
pub use evershard_store::{MemoryStore, Store, Tables, records::*};
#[cfg(feature = "postgres")]
pub use evershard_test_servers::Postgres;
pub use futures_util::future::{join, join_all};
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};
pub use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::dbmgr::{self, Dbmgr};
pub use crate::dbmgr::{copy_store, open_store};

pub const SPACE: u64 = 7;
pub const KIND: &str = "game.Parcel";
pub const BOARD: &str = "one name for all";
pub const DAY: Duration = Duration::from_secs(86_400);

/// The URL of a database, which exists for as long as this does.
#[derive(Clone)]
pub struct Url(String, #[allow(dead_code)] Arc<dyn Send + Sync>);

impl std::ops::Deref for Url {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Url {
    /// The file does not exist yet.
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let path = format!("{}/store.db", folder.path().display());
        Self(path, Arc::new(folder))
    }

    #[cfg(feature = "postgres")]
    pub fn postgres() -> Self {
        let server = Postgres::shared();
        Self(server.create_database(), server)
    }

    pub fn one_of_each() -> Vec<Self> {
        vec![
            Self::sqlite(),
            #[cfg(feature = "postgres")]
            Self::postgres(),
        ]
    }

    /// Runs statements past any dbmgr.
    pub async fn execute(&self, sql: &str) {
        #[cfg(feature = "postgres")]
        if self.starts_with("postgres") {
            return drop(Postgres::query(self, sql));
        }
        let options = SqliteConnectOptions::new().filename(&self.0);
        let options = options.create_if_missing(true).foreign_keys(false);
        let mut connection = options.connect().await.unwrap();
        let statements = sqlx::raw_sql(sqlx::AssertSqlSafe(sql.to_owned()));
        statements.execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    }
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

/// A store that a release with schema version 1 wrote, as SQL.
pub fn released_dump(database: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/v1");
    std::fs::read_to_string(format!("{folder}/{database}.sql")).unwrap()
}

pub struct Db {
    pub store: Arc<dyn Store>,
    pub dbmgr: Dbmgr,
    pub caller: Caller,
    /// None in memory.
    url: Option<Url>,
}

/// A loaded world, as its space would know it.
#[derive(Clone, Copy)]
pub struct World {
    pub id: u64,
    pub epoch: u64,
    pub seq: u64,
}

impl Db {
    pub async fn in_memory() -> Self {
        Self::start(Arc::new(MemoryStore::default()), 1).await
    }

    pub async fn on_sqlite() -> Self {
        Self::owning(Url::sqlite()).await
    }

    #[cfg(feature = "postgres")]
    pub async fn on_postgres() -> Self {
        Self::owning(Url::postgres()).await
    }

    /// On each database, with the store of [`released_dump`].
    pub async fn released() -> Vec<Self> {
        let mut all = Vec::new();
        for (url, database) in Url::one_of_each().into_iter().zip(["sqlite", "postgres"]) {
            url.execute(&released_dump(database)).await;
            all.push(Self::owning(url).await);
        }
        all
    }

    pub async fn at(url: &str) -> Self {
        Self::owning(Url(url.to_owned(), Arc::new(()))).await
    }

    async fn owning(url: Url) -> Self {
        let db = Self::start(open_store(&url).await.unwrap(), 1).await;
        let url = Some(url);
        Self { url, ..db }
    }

    pub async fn start(store: Arc<dyn Store>, seed: u64) -> Self {
        let environment = Environment::simulated(seed);
        let node = Node::new(Role::Dbmgr, &environment);
        Self {
            dbmgr: dbmgr::start(node, store.clone()).await.unwrap(),
            caller: Caller::new(&Node::new(Role::Space, &environment)),
            store,
            url: None,
        }
    }

    pub fn url(&self) -> &Url {
        self.url.as_ref().unwrap()
    }

    /// Another dbmgr on the same data, with connections of its own.
    pub async fn another(&self) -> Self {
        match &self.url {
            Some(url) => Self::owning(url.clone()).await,
            None => Self::start(self.store.clone(), 1).await,
        }
    }

    pub async fn restart(self) -> Self {
        self.dbmgr.node().kill();
        self.another().await
    }

    /// Uses the tables past the rules, in a transaction of its own.
    pub async fn directly<T>(
        &self,
        work: impl AsyncFnOnce(&mut dyn Tables) -> evershard_store::Result<T>,
    ) -> T {
        let mut transaction = self.store.begin().await.unwrap();
        let result = work(transaction.tables()).await.unwrap();
        transaction.commit().await.unwrap();
        result
    }

    /// The message of a call that must fail.
    pub async fn failure<C: Call>(&self, request: &C) -> String {
        let error = self.caller.call(request).await.err();
        error.expect("the call succeeded").to_string()
    }

    pub async fn delete(&self, player: Claim) -> character_changed::Result {
        let (account, character) = (player.account, player.character);
        let deleted = self.call(DeleteCharacter { account, character }).await;
        deleted.result()
    }

    pub async fn issue_login(&self, player: Claim) -> LoginIssued {
        let (account, character) = (player.account, player.character);
        self.call(IssueLogin { account, character }).await
    }

    pub async fn find_account(&self, key: &str) -> Option<Account> {
        self.call(FindAccount { key: key.into() }).await.account
    }

    /// By a character's key or an account's.
    pub async fn find_player(&self, key: &str) -> Player {
        let find = FindPlayer {
            key: key.into(),
            account_key: Some(key.into()),
            account: 0,
        };
        self.call(find).await.players.remove(0)
    }

    /// A new world, with a new player in it.
    pub async fn player_in(&self, name: &str, map: &str) -> (Claim, World) {
        let (player, mut world) = (self.player(name).await, self.world(map).await);
        self.enter(&mut world, player).await;
        (player, world)
    }

    pub async fn open_and_load(&self, map: &str, instance: &str) -> (World, WorldLoaded) {
        self.load(self.open_world(map, instance).await.id).await
    }

    /// Loads a world again, and returns its entities.
    pub async fn entities(&self, world: u64) -> Vec<EntitySections> {
        self.load(world).await.1.entities
    }

    pub async fn call<C: Call>(&self, request: C) -> C::Reply {
        self.caller.call(&request).await.unwrap()
    }

    pub async fn account(&self, name: &str) -> Option<u64> {
        let create = CreateAccount {
            key: name.to_lowercase(),
            name: name.into(),
            password_hash: "hash".into(),
        };
        Some(self.call(create).await.account?.id)
    }

    pub async fn create(&self, account: u64, name: &str) -> CharacterChanged {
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
    pub async fn character(&self, account: u64, name: &str) -> Claim {
        Claim {
            account,
            character: self.create(account, name).await.character,
            login: 1,
            ..Claim::default()
        }
    }

    pub async fn player(&self, name: &str) -> Claim {
        self.character(self.account(name).await.unwrap(), name)
            .await
    }

    pub async fn open_world(&self, map: &str, instance: &str) -> WorldRow {
        self.call(opening(map, instance)).await.world.unwrap()
    }

    pub async fn world(&self, map: &str) -> World {
        self.open_and_load(map, "0").await.0
    }

    pub async fn load(&self, id: u64) -> (World, WorldLoaded) {
        let loaded = load_world(&self.caller, loading(id, PAGE_BYTES)).await;
        let loaded = loaded.unwrap();
        let epoch = loaded.world.as_ref().unwrap().epoch;
        (World { id, epoch, seq: 0 }, loaded)
    }

    pub async fn close(&self, world: World) {
        assert_eq!(self.call(closing(world, false)).await.world, None);
    }

    pub async fn commit(&self, world: &mut World, content: impl Content) -> Vec<Verdict> {
        let answer = self.call(world.next(content)).await;
        assert_eq!(answer.result(), commit_answer::Result::Applied);
        answer.verdicts
    }

    pub async fn claim(&self, world: &mut World, claim: Claim) -> verdict::Result {
        self.commit(world, claim).await[0].result()
    }

    pub async fn enter(&self, world: &mut World, claim: Claim) -> HeldCharacter {
        let mut verdicts = self.commit(world, claim).await;
        assert_eq!(verdicts[0].result(), verdict::Result::Granted);
        verdicts.remove(0).character.unwrap()
    }

    pub async fn release(&self, world: &mut World, player: Claim, destination: u64) {
        self.commit(world, release(player, destination)).await;
    }

    pub async fn whereabouts(&self, player: Claim) -> Whereabouts {
        let (account, character) = (player.account, player.character);
        self.call(FindCharacter { account, character }).await
    }

    pub fn shows_metric(&self, line: &str) -> bool {
        let metrics = self.dbmgr.node().metrics.render();
        metrics.lines().any(|shown| shown == line)
    }
}

impl World {
    pub fn next(&mut self, content: impl Content) -> Commit {
        self.seq += 1;
        let mut commit = Commit {
            world: self.id,
            epoch: self.epoch,
            seq: self.seq,
            ..Commit::default()
        };
        content.add_to(&mut commit);
        commit
    }
}

/// The map `wreck` is a dungeon.
pub fn opening(map: &str, instance: &str) -> OpenWorld {
    OpenWorld {
        map: map.into(),
        dungeon: map == "wreck",
        instance: instance.into(),
        space: SPACE,
        ..OpenWorld::default()
    }
}

pub fn closing(world: World, keep_state: bool) -> CloseWorld {
    CloseWorld {
        world: world.id,
        expected_epoch: world.epoch,
        keep_state,
    }
}

pub fn loading(world: u64, page_bytes: u32) -> LoadWorld {
    LoadWorld {
        world,
        space: SPACE,
        page_bytes,
    }
}

pub fn section(name: &str, data: &str) -> Section {
    Section {
        name: name.into(),
        version: 1,
        data: data.to_owned().into(),
    }
}

pub fn write(player: Claim, name: &str, data: &str) -> CharacterWrite {
    CharacterWrite {
        character: player.character,
        sections: vec![section(name, data)],
        ..CharacterWrite::default()
    }
}

pub fn entity(entity: u64, name: &str, data: &str) -> EntityWrite {
    EntityWrite {
        entity,
        sections: vec![section(name, data)],
        ..EntityWrite::default()
    }
}

/// An entity whose data does not matter.
pub fn mine(id: u64) -> EntityWrite {
    entity(id, "mine", "")
}

pub fn release(player: Claim, destination: u64) -> Release {
    Release {
        character: player.character,
        destination,
        ..Release::default()
    }
}

pub fn posting(from: Claim, to: &str, payload: &str) -> Posting {
    Posting {
        sender: from.character,
        to: Some(posting::To::Name(to.into())),
        kind: KIND.into(),
        payload: payload.to_owned().into(),
        ..Posting::default()
    }
}

/// Something that a commit carries. Lists and pairs of such things are too.
pub trait Content {
    fn add_to(self, commit: &mut Commit);
}

macro_rules! contents {
    ($($content:ty => |$commit:ident| $list:expr,)*) => {$(
        impl Content for $content {
            fn add_to(self, $commit: &mut Commit) {
                $list.push(self);
            }
        }
    )*};
}

contents! {
    CharacterWrite => |it| it.character_writes,
    EntityWrite => |it| it.entity_writes,
    Release => |it| it.releases,
    Claim => |it| it.claims,
    Collection => |it| it.collect,
    Posting => |it| it.ledger.get_or_insert_default().postings,
    TakenLetter => |it| it.ledger.get_or_insert_default().taken,
    Transfer => |it| it.ledger.get_or_insert_default().transfers,
    Score => |it| it.ledger.get_or_insert_default().scores,
    EntryWrite => |it| it.ledger.get_or_insert_default().entry_writes,
}

impl Content for () {
    fn add_to(self, _: &mut Commit) {}
}

impl<A: Content, B: Content> Content for (A, B) {
    fn add_to(self, commit: &mut Commit) {
        self.0.add_to(commit);
        self.1.add_to(commit);
    }
}

impl<T: Content> Content for Vec<T> {
    fn add_to(self, commit: &mut Commit) {
        self.into_iter().for_each(|item| item.add_to(commit));
    }
}

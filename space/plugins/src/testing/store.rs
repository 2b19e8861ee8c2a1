//! A test world's store: the real rules, in memory.

use std::time::Duration;

use evershard_protocol::{
    Random, calls,
    ids::{AccountId, StoreId},
    names,
    proto::store::{
        Commit, CommitAnswer, CreateAccount, CreateCharacter, FindCharacterNamed, LoadWorld,
        MatchTerms, OpenWorld, PluginRules, WorldLoaded,
    },
    regions::Region,
    services::match_instance,
};
use evershard_store::{CallContext, MemoryStore, Store, Tables};
use futures_util::FutureExt;

use crate::prelude::*;

pub(crate) struct TestStore {
    store: MemoryStore,
    context: CallContext,
    pub rules: PluginRules,
    /// Set if the world is a match.
    pub terms: Option<MatchTerms>,
    /// While the store is down: the commits that wait for it.
    pub outage: Option<Vec<Commit>>,
    pub commits: u64,
}

/// A store in memory never waits.
fn now<T, E: std::fmt::Debug>(work: impl Future<Output = Result<T, E>>) -> T {
    (work.now_or_never().expect("it is ready")).expect("a store in memory does not fail")
}

pub(super) fn region_request(map: &str, region: Region) -> OpenWorld {
    OpenWorld {
        map: map.to_owned(),
        instance: region.instance(),
        ..OpenWorld::default()
    }
}

impl TestStore {
    pub fn new(rules: PluginRules, terms: Option<MatchTerms>) -> Self {
        let (now, random) = (Duration::ZERO, Random::from_seed(0));
        Self {
            store: MemoryStore::new(StoreId(1)),
            context: CallContext { now, random },
            rules,
            terms,
            outage: None,
            commits: 0,
        }
    }

    pub fn call<C: calls::Call>(&self, request: &C) -> C::Reply {
        now(evershard_store::answer(&self.store, request, &self.context))
    }

    /// Answers a world's own request.
    pub fn answer(&self, method: calls::Method, request: bytes::Bytes) -> Reply {
        match self.outage {
            Some(_) => Err("the store is down".into()),
            None => Ok(now(evershard_store::answer_encoded(
                &self.store,
                method,
                request,
                &self.context,
            ))),
        }
    }

    /// Reads or writes rows, as no call does.
    pub fn transact<T>(
        &self,
        work: impl AsyncFnOnce(&mut dyn Tables) -> evershard_store::Result<T>,
    ) -> T {
        let mut transaction = now(self.store.begin());
        let result = now(work(transaction.tables()));
        now(transaction.commit());
        result
    }

    /// The id of the test's first world, which is opened if need be.
    pub fn open_first(&self, map: &str) -> u64 {
        self.open(OpenWorld {
            map: map.to_owned(),
            instance: (self.terms.iter().map(|_| match_instance("TESTCASE"))).collect(),
            terms: self.terms.clone(),
            ..OpenWorld::default()
        })
    }

    pub fn open(&self, open: OpenWorld) -> u64 {
        self.call(&open).world.unwrap_or_default().id
    }

    /// Begins a world's next epoch.
    pub fn load(&mut self, world: u64) -> WorldLoaded {
        (self.outage.iter_mut()).for_each(|waiting| waiting.retain(|it| it.world != world));
        let loaded = self.call(&LoadWorld {
            world,
            ..LoadWorld::default()
        });
        let plugins = Some(self.rules.clone());
        WorldLoaded { plugins, ..loaded }
    }

    pub fn set_time(&mut self, now: Duration) {
        self.context.now = now;
    }

    /// `None` while the store is down.
    pub fn commit(&mut self, commit: Commit) -> Option<CommitAnswer> {
        if let Some(waiting) = &mut self.outage {
            waiting.push(commit);
            return None;
        }
        self.commits += 1;
        Some(self.call(&commit))
    }

    /// 0 if there is none.
    pub fn character_named(&self, name: &str) -> u64 {
        let name = name.to_owned();
        self.call(&FindCharacterNamed { name }).id
    }

    /// Makes the account too, unless it exists.
    #[track_caller]
    pub fn create_character(&self, account: u64, name: &str, creation: &[u8]) -> u64 {
        let new = CreateAccount {
            key: account.to_string(),
            ..CreateAccount::default()
        };
        self.transact(async |tx| tx.insert_account(AccountId(account), &new).await);
        let created = self.call(&CreateCharacter {
            account,
            key: names::key(name),
            name: name.to_owned(),
            creation: creation.to_vec().into(),
            limit: 1,
        });
        assert_ne!(created.character, 0, "{name:?} looks like another's name");
        created.character
    }
}

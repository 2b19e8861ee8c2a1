//! Which rule answers each call of `store.proto`, and in what kind of transaction.

use std::{sync::LazyLock, time::Duration};

use bytes::Bytes;
use evershard_protocol::{
    Random,
    calls::{Call, Method},
};
use futures_util::{FutureExt, future::BoxFuture};
use prost::Message;

use crate::{
    Redo, Store, StoreError, Tables,
    rules::{
        accounts, actors, commits, credentials, dbmgrs, dead_letters, layouts, leaderboards, mail,
        matches, operators, pages, personal_data, players, plugins, plugins::RuleError, profiles,
        support, transfers, worlds,
    },
};

static HANDLERS: LazyLock<Vec<Handler>> = LazyLock::new(|| {
    use CallKind::*;
    vec![
        Read.on(|tx, call, _| dbmgrs::find(tx, call).boxed()),
        PlayerWrite.on(|tx, call, cx| accounts::create(tx, call, &cx.random, cx.now).boxed()),
        Read.on(|tx, call, _| accounts::find_account(tx, call).boxed()),
        PlayerWrite.on(|tx, call, _| accounts::link_account(tx, call).boxed()),
        Read.on(|tx, call, _| accounts::read_account(tx, call).boxed()),
        PlayerWrite.on(|tx, call, cx| credentials::set_password(tx, call, cx.now).boxed()),
        PlayerWrite.on(|tx, call, cx| credentials::put_reset_code(tx, call, cx.now).boxed()),
        PlayerWrite.on(|tx, call, _| credentials::convert_guest(tx, call).boxed()),
        PlayerWrite.on(|tx, call, _| support::set_role(tx, call).boxed()),
        PlayerWrite.on(|tx, call, _| support::rename(tx, call).boxed()),
        PlayerWrite.on(|tx, call, _| support::move_to_spawn(tx, call).boxed()),
        Search.on(|tx, call, _| personal_data::read(tx, call).boxed()),
        PlayerWrite.on(|tx, call, cx| personal_data::erase(tx, call, cx.now).boxed()),
        Read.on(|tx, call, _| personal_data::find_erasure(tx, call).boxed()),
        Write.on(|tx, call, cx| operators::add(tx, call, cx.now).boxed()),
        Write.on(|tx, call, _| operators::remove(tx, call).boxed()),
        Read.on(|tx, call, _| operators::list(tx, call).boxed()),
        Write.on(|tx, call, _| operators::write_audit(tx, call).boxed()),
        Read.on(|tx, call, _| operators::read_audit(tx, call).boxed()),
        Read.on(|tx, call, _| accounts::list_characters(tx, call).boxed()),
        PlayerWrite.on(|tx, call, _| accounts::create_character(tx, call).boxed()),
        PlayerWrite.on(|tx, call, cx| accounts::delete_character(tx, call, cx.now).boxed()),
        PlayerWrite.on(|tx, call, _| accounts::issue_login(tx, call).boxed()),
        Read.on(|tx, call, _| accounts::find_character(tx, call).boxed()),
        Read.on(|tx, call, _| transfers::find_place(tx, call).boxed()),
        Search.on(|tx, call, _| accounts::find_character_named(tx, call).boxed()),
        Search.on(|tx, call, _| profiles::read(tx, call).boxed()),
        Read.on(|tx, call, _| players::list(tx, call).boxed()),
        Read.on(|tx, call, _| players::find(tx, call).boxed()),
        Read.on(|tx, call, _| players::list_bans(tx, call).boxed()),
        PlayerWrite.on(|tx, call, _| players::end_logins(tx, call).boxed()),
        PlayerWrite.on(|tx, call, _| players::set_ban(tx, call).boxed()),
        Read.on(|tx, call, _| worlds::list(tx, call).boxed()),
        Write.on(|tx, call, _| worlds::open(tx, call).boxed()),
        Write.on(|tx, call, _| worlds::place(tx, call).boxed()),
        Write.on(|tx, call, _| worlds::load(tx, call).boxed()),
        Write.on(|tx, call, _| worlds::close(tx, call).boxed()),
        Read.on(|tx, call, _| layouts::changing::read(tx, call).boxed()),
        Write.on(|tx, call, _| layouts::changing::begin(tx, call).boxed()),
        Write.on(|tx, call, _| layouts::changing::proceed(tx, call).boxed()),
        Read.on(|tx, call, _| pages::read_entities(tx, call).boxed()),
        Read.on(|tx, call, _| pages::read_characters(tx, call).boxed()),
        Write.on(|tx, call, _| pages::stage(tx, call).boxed()),
        Write.on(|tx, call, cx| commits::apply_one(tx, call, cx.now).boxed()),
        PlayerWrite.on(|tx, call, cx| mail::grant(tx, call, cx.now).boxed()),
        Read.on(|tx, call, _| actors::list(tx, call).boxed()),
        Read.on(|tx, call, _| actors::list_spaces(tx, call).boxed()),
        Read.on(|tx, call, _| actors::list_due(tx, call).boxed()),
        Write.on(|tx, call, _| dead_letters::blame(tx, call).boxed()),
        Read.on(|tx, call, _| dead_letters::list(tx, call).boxed()),
        PlayerWrite.on(|tx, call, cx| dead_letters::resolve(tx, call, cx.now).boxed()),
        Search.on(|tx, call, _| leaderboards::read(tx, call).boxed()),
        Search.on(|tx, call, cx| matches::find(tx, call, cx.now).boxed()),
        PlayerWrite.on(|tx, call, cx| matches::reserve_for_group(tx, call, cx.now).boxed()),
        PlayerWrite.on(|tx, call, cx| matches::reserve(tx, call, cx.now).boxed()),
        Read.on(|tx, call, _| plugins::read(tx, call).boxed()),
        Write.on(|tx, call, _| plugins::write(tx, call).boxed()),
        Read.on(|tx, call, _| plugins::list(tx, call).boxed()),
        Write.on(|tx, call, _| plugins::roll_back(tx, call).boxed()),
        Read.on(|tx, call, _| plugins::list_sources(tx, call).boxed()),
        Read.on(|tx, call, _| plugins::read_source(tx, call).boxed()),
        Read.on(|tx, call, _| plugins::list_source_versions(tx, call).boxed()),
    ]
});

/// What the rules need besides the store.
#[derive(Clone)]
pub struct CallContext {
    /// Unix time.
    pub now: Duration,
    /// Draws the ids of new accounts.
    pub random: Random,
}

/// How a call uses the store. dbmgr limits how many of the kinds that players cause run at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallKind {
    /// It reads a snapshot.
    Read,
    /// It reads a snapshot, and any player in a world can cause it.
    Search,
    /// It writes.
    Write,
    /// It writes for one player, and should not delay the worlds' commits.
    PlayerWrite,
}

/// Why the store did not answer a call.
#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    /// It is another role's call.
    #[error("the store does not answer {0}")]
    UnknownMethod(&'static str),
    /// The bytes are not the call's message.
    #[error(transparent)]
    Malformed(#[from] prost::DecodeError),
    /// It names a world or a source that does not exist.
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Every call that [`answer_encoded`] answers.
pub fn methods() -> impl Iterator<Item = (Method, CallKind)> {
    HANDLERS.iter().map(|it| (it.method, it.kind))
}

/// Answers a call in a transaction of its own. On a [`MemoryStore`](crate::MemoryStore) with no
/// other transaction open, it needs no runtime and is ready when it is first polled.
pub async fn answer<C: Call>(
    store: &dyn Store,
    request: &C,
    context: &CallContext,
) -> Result<C::Reply, AnswerError> {
    let reply = answer_encoded(store, C::METHOD, request.encode_to_vec().into(), context);
    Ok(C::Reply::decode(reply.await?)?)
}

/// Like [`answer`], with the request and the reply encoded.
pub async fn answer_encoded(
    store: &dyn Store,
    method: Method,
    request: Bytes,
    context: &CallContext,
) -> Result<Bytes, AnswerError> {
    let handler = HANDLERS.iter().find(|it| it.method == method);
    let Handler { kind, rule, .. } = handler.ok_or(AnswerError::UnknownMethod(method.name))?;
    let writes = matches!(kind, CallKind::Write | CallKind::PlayerWrite);
    loop {
        let mut transaction = match writes {
            true => store.begin().await?,
            false => store.snapshot().await?,
        };
        // A copy has to draw the same numbers.
        let seed = (transaction.redo_log()).map(|_| context.random.below(u64::MAX));
        let random = seed.map_or_else(|| context.random.clone(), Random::from_seed);
        let context = &CallContext { random, ..*context };
        let reply = rule(transaction.tables(), request.clone(), context).await?;
        if writes {
            if let Some((log, seed)) = transaction.redo_log().zip(seed) {
                log.push(Redo::call(method, &request, context.now, seed, &reply));
            }
            transaction.commit().await?;
        }
        if let Some(reply) = reply {
            return Ok(reply);
        }
    }
}

pub(crate) fn rule_named(name: &str) -> Option<&'static EncodedRule> {
    let handler = HANDLERS.iter().find(|it| it.method.name == name)?;
    Some(&*handler.rule)
}

type EncodedRule = Rule<Bytes, Result<Option<Bytes>, AnswerError>>;

type Rule<Request, Outcome> = dyn for<'a> Fn(&'a mut dyn Tables, Request, &'a CallContext) -> BoxFuture<'a, Outcome>
    + Send
    + Sync;

struct Handler {
    method: Method,
    kind: CallKind,
    rule: Box<EncodedRule>,
}

impl CallKind {
    /// A rule returns its reply, or `None` to be run again in a new transaction.
    fn on<C: Call, R: Into<Option<C::Reply>> + 'static, E: Into<AnswerError> + 'static>(
        self,
        rule: for<'a> fn(&'a mut dyn Tables, C, &'a CallContext) -> BoxFuture<'a, Result<R, E>>,
    ) -> Handler {
        Handler {
            method: C::METHOD,
            kind: self,
            rule: Box::new(move |tx, request, context| {
                Box::pin(async move {
                    let reply = rule(tx, C::decode(request)?, context).await;
                    let reply: Option<C::Reply> = reply.map_err(Into::into)?.into();
                    Ok(reply.map(|reply| reply.encode_to_vec().into()))
                })
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use evershard_protocol::proto::{placement::LocateWorld, store::*};

    use super::*;
    use crate::memory::MemoryStore;

    fn answer_now<C: Call>(store: &MemoryStore, request: C) -> Result<C::Reply, AnswerError> {
        let (now, random) = (Duration::ZERO, Random::from_seed(1));
        let context = CallContext { now, random };
        answer(store, &request, &context).now_or_never().unwrap()
    }

    #[test]
    fn the_memory_store_answers_at_once_with_no_runtime() {
        let store = MemoryStore::default();
        let opened = answer_now(&store, OpenWorld::default()).unwrap();
        let commit = Commit {
            world: opened.world.unwrap().id,
            seq: 1,
            ..Commit::default()
        };
        let result = answer_now(&store, commit).unwrap().result();
        assert_eq!(result, commit_answer::Result::Applied);
        let refused = answer_now(&store, LocateWorld::default()).unwrap_err();
        assert_eq!(refused.to_string(), "the store does not answer LocateWorld");
    }
}

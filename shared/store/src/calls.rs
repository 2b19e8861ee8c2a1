//! Which rule answers each call of `store.proto`, and in what kind of transaction.

use std::sync::LazyLock;

use bytes::Bytes;
use evershard_protocol::{
    Random,
    calls::{Call, Method},
};
use futures_util::FutureExt;
use prost::Message;

use crate::{
    AnswerError, CallContext, CallKind, Redo, Store, Tables,
    handler::{EncodedRule, Handler},
    rules::{
        accounts, actors, commits, credentials, dbmgrs, dead_letters, layouts, mail, matches,
        operators, pages, personal_data, players, plugins, profiles, support, transfers, worlds,
    },
    services,
};

static HANDLERS: LazyLock<Vec<Handler<dyn Tables>>> = LazyLock::new(|| {
    use CallKind::*;
    let mut handlers: Vec<Handler<dyn Tables>> = vec![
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
    ];
    handlers.extend(services::all().into_iter().flat_map(|it| it.calls()));
    handlers
});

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

pub(crate) fn rule_named(name: &str) -> Option<&'static EncodedRule<dyn Tables>> {
    let handler = HANDLERS.iter().find(|it| it.method.name == name)?;
    Some(&*handler.rule)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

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

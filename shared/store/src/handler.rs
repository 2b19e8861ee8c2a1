//! A rule that answers a call, and what it is given.

use std::time::Duration;

use bytes::Bytes;
use evershard_protocol::{
    Random,
    calls::{Call, Method},
};
use futures_util::future::BoxFuture;
use prost::Message;

use crate::error::{RuleError, StoreError};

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

pub(crate) type EncodedRule<T> =
    dyn for<'a> Fn(&'a mut T, Bytes, &'a CallContext) -> BoxFuture<'a, EncodedReply> + Send + Sync;

type EncodedReply = Result<Option<Bytes>, AnswerError>;

/// How a call is answered from the tables `T`.
pub(crate) struct Handler<T: ?Sized> {
    pub method: Method,
    pub kind: CallKind,
    pub rule: Box<EncodedRule<T>>,
}

impl CallKind {
    /// A rule returns its reply, or `None` to be run again in a new transaction.
    pub(crate) fn on<T, C, R, E>(
        self,
        rule: for<'a> fn(&'a mut T, C, &'a CallContext) -> BoxFuture<'a, Result<R, E>>,
    ) -> Handler<T>
    where
        T: ?Sized + Send + 'static,
        C: Call,
        R: Into<Option<C::Reply>> + 'static,
        E: Into<AnswerError> + 'static,
    {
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

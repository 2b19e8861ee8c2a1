//! Does the outside work that a tick's outbox asks for, and posts the answers to its world.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use evershard_cluster::paging::PagedCommit;
use evershard_kernel::{Input, Outbox, Rejection, Request, Work};
use evershard_protocol::{
    calls::Call,
    pages::PAGE_BYTES,
    proto::{
        actors::{Question, ReadPublications},
        store::Commit,
    },
};
use evershard_transport::Backoff;
use prost::Message;
use tokio::time::Instant;
use tracing::{Instrument, warn};

use crate::{Space, actors::routing, broadcasts, handle::WorldHandle};

pub(crate) fn serve(space: &Space, handle: &Arc<WorldHandle>, outbox: Outbox) {
    if let Some(commit) = outbox.commit {
        let started = *handle.committing.lock().insert(Instant::now());
        let sending = send_commit(space.clone(), Arc::downgrade(handle), commit, started);
        answer_with(space, handle, sending);
    }
    for request in outbox.requests {
        answer_with(space, handle, carry_out(space.clone(), request));
    }
    for (topic, is_subscribed) in outbox.broadcasts.subscriptions {
        match is_subscribed {
            true => handle.topics.lock().insert(topic),
            false => handle.topics.lock().remove(&topic),
        };
    }
    for broadcast in outbox.broadcasts.published {
        broadcasts::publish(space, broadcast);
    }
    for (address, mut broadcast) in outbox.broadcasts.addressed {
        broadcast.sender = Some(space.route_to(handle));
        broadcasts::send_to(space, address, broadcast);
    }
}

fn answer_with(
    space: &Space,
    handle: &Arc<WorldHandle>,
    work: impl Future<Output = Option<Input>> + Send + 'static,
) {
    let handle = Arc::downgrade(handle);
    let answer = async move {
        if let Some((input, handle)) = work.await.zip(handle.upgrade()) {
            handle.post(input);
        }
    };
    space.node.spawn(answer.in_current_span());
}

/// Sends the same bytes until they are answered, or this epoch is over.
async fn send_commit(
    space: Space,
    handle: Weak<WorldHandle>,
    commit: Commit,
    started: Instant,
) -> Option<Input> {
    let (metrics, ms) = (&space.metrics, Duration::from_millis);
    metrics.commit_bytes.inc_by(commit.encoded_len() as u64);
    let (seq, mut commit) = (commit.seq, PagedCommit::new(commit, PAGE_BYTES));
    let mut backoff = Backoff::new(&space.node.random, ms(50), ms(1000));
    for attempt in (0_u64..).take_while(|_| handle.strong_count() > 0) {
        match commit.send(&space.caller).await {
            Ok(answer) => {
                (metrics.commit_seconds).observe(started.elapsed().as_secs_f64());
                routing::nudge_readers(&space, &answer);
                return Some(Input::Committed(answer));
            }
            Err(error) if attempt.is_multiple_of(30) => {
                warn!(%error, seq, "a commit is waiting for the store")
            }
            Err(_) => {}
        }
        backoff.wait().await;
    }
    None
}

async fn carry_out(space: Space, request: Request) -> Option<Input> {
    let (message, timeout) = (request.message, request.timeout);
    let reply = match request.work {
        Work::Call(Question::METHOD) => {
            let asked = routing::ask(&space, Question::decode(message).ok()?);
            let answer = tokio::time::timeout(timeout, asked).await;
            let answer = answer.unwrap_or_else(|_| Err("it did not answer".into()));
            answer.map(|it| it.encode_to_vec().into())
        }
        Work::Call(ReadPublications::METHOD) => {
            let read = routing::read(&space, ReadPublications::decode(message).ok()?);
            Ok(read.await.encode_to_vec().into())
        }
        Work::Call(method) => {
            let caller = space.caller.with_timeout(timeout);
            (caller.call_encoded(method, message).await).map_err(Rejection::new)
        }
        Work::Job(_, job) => {
            (tokio::time::timeout(timeout, job(message)).await).unwrap_or_else(|_| {
                Err(format!("the job took over {} seconds", timeout.as_secs()).into())
            })
        }
    };
    Some(Input::Reply(request.id, reply))
}

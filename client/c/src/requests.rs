//! What the game has asked for and not yet heard the end of.

use std::{collections::BTreeMap, future::pending, panic::AssertUnwindSafe, sync::mpsc, thread};

use bytes::Bytes;
use evershard_client::{CallId, CallOutcome, Character, Client};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::{
    runtime::{Builder, Handle},
    task::AbortHandle,
};

use crate::{
    buffers::Buffers,
    failure::{Failure, Result},
    types::{EventKind, Status},
};

/// The most requests, calls apart, that a client has at once.
const MAX_TASKS: usize = 64;

/// What a request that worked has to tell.
#[derive(Default)]
pub struct Answer {
    pub id: u64,
    pub name: String,
    pub text: String,
    pub data: Bytes,
    pub characters: Vec<Character>,
    pub client: Option<Client>,
}

pub type Ended = (u64, Result<Answer>);

pub struct Requests {
    last: u64,
    calls: BTreeMap<CallId, u64>,
    tasks: BTreeMap<u64, AbortHandle>,
    /// What the tasks have ended with.
    results: (mpsc::Sender<Ended>, mpsc::Receiver<Ended>),
    cancelled: Vec<u64>,
}

impl Requests {
    pub fn new() -> Self {
        Self {
            last: 0,
            calls: BTreeMap::new(),
            tasks: BTreeMap::new(),
            results: mpsc::channel(),
            cancelled: Vec::new(),
        }
    }

    pub fn add_call(&mut self, call: CallId) -> u64 {
        self.last += 1;
        self.calls.insert(call, self.last);
        self.last
    }

    /// Runs `work` here until it first waits, so that it keeps its order with calls, and then on
    /// the library's thread.
    pub fn spawn(
        &mut self,
        work: impl Future<Output = Result<Answer>> + Send + 'static,
    ) -> Result<u64> {
        if self.tasks.len() == MAX_TASKS {
            let message = format!("{MAX_TASKS} requests have not ended yet; poll the client");
            return Err(Failure::new(Status::Refused, message));
        }
        let runtime = runtime()?;
        self.last += 1;
        let (request, results) = (self.last, self.results.0.clone());
        let mut work = Box::pin(async move {
            let result = AssertUnwindSafe(work).catch_unwind().await;
            let result = result.unwrap_or_else(|panic| Err(Failure::of_panic(panic)));
            let _ = results.send((request, result));
        });
        let _context = runtime.enter();
        let task = match work.as_mut().now_or_never() {
            Some(()) => runtime.spawn(async {}),
            None => runtime.spawn(work),
        };
        self.tasks.insert(request, task.abort_handle());
        Ok(request)
    }

    pub fn is_open(&self, request: u64) -> bool {
        self.tasks.contains_key(&request)
    }

    pub fn cancel(&mut self, request: u64) -> Result {
        if let Some(task) = self.tasks.remove(&request) {
            task.abort();
        } else if (self.calls.extract_if(.., |_, it| *it == request).next()).is_none() {
            let message = format!("the request {request} has ended, or was never made");
            return Err(Failure::new(Status::NotFound, message));
        }
        self.cancelled.push(request);
        Ok(())
    }

    /// The requests, calls apart, that have ended since the last time.
    pub fn take_ended(&mut self) -> Vec<Ended> {
        let cancelled = || Err(Failure::new(Status::Cancelled, "it was cancelled"));
        let results = self.results.1.try_iter();
        (self
            .cancelled
            .drain(..)
            .map(|request| (request, cancelled())))
        .chain(results.filter(|(request, _)| self.tasks.remove(request).is_some()))
        .collect()
    }

    pub fn end_call(
        &mut self,
        call: CallId,
        outcome: CallOutcome,
        reply_name: &str,
        out: &mut Buffers,
    ) {
        let Some(request) = self.calls.remove(&call) else {
            return;
        };
        let result = match outcome {
            CallOutcome::Applied => Ok(Answer::default()),
            CallOutcome::Replied(data) => Ok(Answer {
                name: reply_name.to_owned(),
                data,
                ..Answer::default()
            }),
            CallOutcome::Refused(reason) => Err(Failure::new(Status::Refused, reason)),
            CallOutcome::Unknown => {
                let message = "the world or the connection was lost before the answer came";
                Err(Failure::new(Status::Unknown, message))
            }
        };
        report((request, result), out);
    }

    /// Ends the calls that are not `open`, which is sorted, and that no outcome has come for.
    pub fn end_other_calls(&mut self, open: &[CallId], outcome: &CallOutcome, out: &mut Buffers) {
        let over = self
            .calls
            .keys()
            .filter(|call| open.binary_search(call).is_err());
        for call in Vec::from_iter(over.copied()) {
            self.end_call(call, outcome.clone(), "", out);
        }
    }
}

impl Drop for Requests {
    fn drop(&mut self) {
        self.tasks.values().for_each(AbortHandle::abort);
    }
}

pub fn report((request, result): Ended, out: &mut Buffers) {
    match result {
        Ok(answer) => {
            for Character { id, name, summary } in answer.characters {
                let event = out.push(EventKind::Character, &name, "", summary);
                (event.request, event.entity) = (request, id.0);
            }
            let event = out.push(EventKind::Done, &answer.name, &answer.text, answer.data);
            (event.request, event.entity) = (request, answer.id);
        }
        Err(failure) => {
            let event = out.tell(EventKind::Done, &failure.message);
            (event.request, event.status, event.reason) = (request, failure.status, failure.reason);
        }
    }
}

/// The thread that all clients share. It is never stopped, so freeing a client waits for nothing.
fn runtime() -> Result<Handle> {
    static RUNTIME: Mutex<Option<Handle>> = Mutex::new(None);
    let mut started = RUNTIME.lock();
    if let Some(handle) = &*started {
        return Ok(handle.clone());
    }
    let failed = |error| Failure::new(Status::Internal, format!("cannot start a thread: {error}"));
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(failed)?;
    let handle = runtime.handle().clone();
    let thread = thread::Builder::new().name("evershard".into());
    (thread.spawn(move || runtime.block_on(pending::<()>()))).map_err(failed)?;
    Ok(started.insert(handle).clone())
}

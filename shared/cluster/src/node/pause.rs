use std::{
    future::poll_fn,
    sync::atomic::{AtomicBool, Ordering},
    task::{Poll, Waker},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

/// Pauses tasks, as `SIGSTOP` pauses a process. It works only if they all run on one thread.
#[derive(Default)]
pub(super) struct PauseSwitch {
    frozen: AtomicBool,
    /// The tasks that were woken meanwhile.
    held: Mutex<Vec<Waker>>,
}

impl PauseSwitch {
    pub fn set(&self, frozen: bool) {
        self.frozen.store(frozen, Ordering::Relaxed);
        if !frozen {
            self.held.lock().drain(..).for_each(Waker::wake);
        }
    }

    /// Polls `task` whenever it is not frozen.
    pub fn run(&self, mut task: BoxFuture<'static, ()>) -> impl Future<Output = ()> {
        poll_fn(move |context| {
            if self.frozen.load(Ordering::Relaxed) {
                self.held.lock().push(context.waker().clone());
                return Poll::Pending;
            }
            task.as_mut().poll(context)
        })
    }
}

use std::{
    future::poll_fn,
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering},
    task::{Poll, Waker},
};

use parking_lot::Mutex;

/// Holds tasks where they stand, as `SIGSTOP` would. For one thread only.
#[derive(Default)]
pub(super) struct Freezer {
    frozen: AtomicBool,
    /// The tasks that were woken meanwhile.
    held: Mutex<Vec<Waker>>,
}

impl Freezer {
    pub fn set(&self, frozen: bool) {
        self.frozen.store(frozen, Ordering::Relaxed);
        if !frozen {
            self.held.lock().drain(..).for_each(Waker::wake);
        }
    }

    /// Polls `task` whenever it is not frozen.
    pub fn run(&self, mut task: Pin<&mut impl Future<Output = ()>>) -> impl Future<Output = ()> {
        poll_fn(move |context| {
            if self.frozen.load(Ordering::Relaxed) {
                self.held.lock().push(context.waker().clone());
                return Poll::Pending;
            }
            task.as_mut().poll(context)
        })
    }
}

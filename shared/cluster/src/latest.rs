//! A value whose changes tasks can wait for. Unlike tokio's `watch`, it wakes them in a fixed
//! order, so a simulation repeats.

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The latest of a series of values.
#[derive(Debug, Default)]
pub struct Latest<T> {
    value: Mutex<T>,
    changed: Notify,
}

impl<T: Clone + PartialEq> Latest<T> {
    /// Starts with this value.
    pub fn new(value: T) -> Self {
        Self {
            value: Mutex::new(value),
            changed: Notify::new(),
        }
    }

    /// The value now.
    pub fn get(&self) -> T {
        self.value.lock().clone()
    }

    /// Replaces the value, and wakes those who wait if it is another.
    pub fn set(&self, new: T) {
        let value = &mut *self.value.lock();
        if *value != new {
            *value = new;
            self.changed.notify_waiters();
        }
    }

    /// Waits until `condition` holds for the value. Cancel-safe.
    pub async fn until(&self, condition: impl Fn(&T) -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition(&self.value.lock()) {
                return;
            }
            changed.await;
        }
    }
}

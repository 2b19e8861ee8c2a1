/// Where computation runs that is too slow for an I/O thread.
#[derive(Clone, Copy, Debug)]
pub enum Blocking {
    /// On tokio's blocking pool.
    Threads,
    /// In the calling task, so that a simulation stays on one thread.
    Inline,
}

impl Blocking {
    /// Runs `work`. Its panic becomes the caller's.
    pub async fn run<T: Send + 'static>(self, work: impl FnOnce() -> T + Send + 'static) -> T {
        if let Self::Inline = self {
            return work();
        }
        let span = tracing::Span::current();
        match tokio::task::spawn_blocking(move || span.in_scope(work)).await {
            Ok(value) => value,
            Err(error) => match error.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                // The runtime is shutting down, and will drop this task too.
                Err(_) => std::future::pending().await,
            },
        }
    }
}

//! Whether a database takes writes, judged by the last one that it refused.

use std::{sync::Arc, time::Duration};

use evershard_store::{Result, StoreError};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{errors, session::Session};

/// How long a refusal counts. Small writes can succeed on a full disk, so a success does not end
/// it. A world whose commit is refused sends it again well within this time.
const HOLD: Duration = Duration::from_secs(10);

/// The last write that failed because of the database's disk or mode.
#[derive(Clone, Default)]
pub struct WriteFailure(Arc<Mutex<Option<(Instant, StoreError)>>>);

impl WriteFailure {
    /// Converts an error, and records it if other writes would meet it too.
    pub fn observe(&self, error: sqlx::Error) -> StoreError {
        let stops_writes = errors::stops_writes(&error);
        let error = errors::explain(error);
        if stops_writes {
            self.record(&error);
        }
        error
    }

    pub fn record(&self, error: &StoreError) {
        *self.0.lock() = Some((Instant::now(), error.clone()));
    }

    /// Fails after a failure, until [`HOLD`] has passed and a trial write in `session` succeeds.
    pub async fn check(
        &self,
        session: impl Future<Output = Result<Box<dyn Session>>>,
    ) -> Result<()> {
        let Some((failed_at, error)) = self.0.lock().clone() else {
            return Ok(());
        };
        if failed_at.elapsed() < HOLD {
            return Err(error);
        }
        let mut session = session.await?;
        // SQLite writes nothing for an update that changes nothing.
        let step = "UPDATE rules_revision SET revision = revision + ?";
        for by in [1_i64, -1] {
            session.run(step, &[by.into()]).await?;
        }
        session.commit().await?;
        self.0.lock().take_if(|(at, _)| *at == failed_at);
        Ok(())
    }
}

//! Keeps a copy of the store in step with its original.

use std::time::Duration;

use evershard_protocol::Random;

use crate::{
    AnswerError, CallContext, Redo, Store, StoreError, Tables, calls,
    redo::{hash_answers, hash_reply},
    rules::{commits, maintenance::Task},
};

/// Why a copy cannot follow its original any further.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// A rule answered otherwise than it did there, or this build lacks it.
    #[error("the copy differs from its original")]
    Diverged,
    /// A rule failed.
    #[error(transparent)]
    Failed(#[from] AnswerError),
}

impl From<StoreError> for ReplayError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

/// Does to `copy` what one transaction did to its original: all of it, or after an error nothing.
pub async fn replay(copy: &dyn Store, log: &[Redo]) -> Result<(), ReplayError> {
    let mut transaction = copy.begin().await?;
    for redo in log {
        if run(transaction.tables(), redo).await? != redo.outcome {
            return Err(ReplayError::Diverged);
        }
    }
    Ok(transaction.commit().await?)
}

async fn run(tx: &mut dyn Tables, redo: &Redo) -> Result<u64, ReplayError> {
    let now = Duration::from_millis(redo.now_ms);
    Ok(if let Some(index) = redo.task {
        let task = Task::ALL.get(index as usize).ok_or(ReplayError::Diverged)?;
        task.run(tx, now).await.map(|_| 0)?
    } else if redo.method.is_empty() {
        hash_answers(&commits::apply(tx, &Vec::from_iter(&redo.commits), now).await?)
    } else {
        let rule = calls::rule_named(&redo.method).ok_or(ReplayError::Diverged)?;
        let random = Random::from_seed(redo.seed);
        hash_reply(&rule(tx, redo.request.clone(), &CallContext { now, random }).await?)
    })
}

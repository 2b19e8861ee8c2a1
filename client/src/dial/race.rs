use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::sleep;

/// The first success, or every failure in the order of `attempts`. Each starts when one before it
/// has failed, or `head_start` after the last, so that one that hangs costs little.
pub(crate) async fn first_success<T, E>(
    attempts: Vec<impl Future<Output = Result<T, E>>>,
    head_start: Duration,
) -> Result<T, Vec<E>> {
    let mut waiting = attempts.into_iter().enumerate();
    let (mut running, mut failures) = (FuturesUnordered::new(), Vec::new());
    loop {
        if let Some((index, attempt)) = waiting.next() {
            running.push(async move { attempt.await.map_err(|error| (index, error)) });
        }
        tokio::select! {
            biased;
            ended = running.next() => match ended {
                Some(Ok(success)) => return Ok(success),
                Some(Err(failure)) => failures.push(failure),
                None => break,
            },
            () = sleep(head_start), if waiting.len() > 0 => {}
        }
    }
    failures.sort_by_key(|&(index, _)| index);
    Err(failures.into_iter().map(|(_, error)| error).collect())
}

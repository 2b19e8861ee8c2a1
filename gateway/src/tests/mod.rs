//! Both gateways, with real QUIC in memory and paused time, among stand-ins for the other roles.

mod addresses;
mod admission;
mod cluster;
mod coordinator;
mod login;
mod login_client;
mod placement;
mod relaying;
mod space;

use std::time::Duration;

use tokio::time::{sleep, timeout};

const DEADLINE: Duration = Duration::from_secs(300);

async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(DEADLINE, future).await.expect("it did not happen")
}

async fn until(condition: impl AsyncFn() -> bool) {
    soon(async {
        while !condition().await {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

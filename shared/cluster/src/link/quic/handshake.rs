//! How a link begins. It is a connection of its own with one stream, on which the dialler names
//! the service in a byte. The listener sends the byte back: in TLS 1.3 the dialler finishes
//! first, and would not otherwise know that it was let in.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use quinn::{Connecting, ConnectionError, Endpoint, Incoming};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::{Semaphore, mpsc},
    time::{Instant, timeout},
};
use tracing::{debug, warn};

use super::{DIAL_TIMEOUT, frames, identity::is_wrong_secret};
use crate::link::{Link, Service};

const CONCURRENT_HANDSHAKES: usize = 256;
const WARNING_INTERVAL: Duration = Duration::from_secs(5);
const SERVICES: [Service; 2] = [Service::Calls, Service::Relay];

#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    #[error("it has a different cluster secret")]
    WrongSecret,
    #[error("{0}")]
    Failed(String),
}

impl From<ConnectionError> for HandshakeError {
    fn from(error: ConnectionError) -> Self {
        match is_wrong_secret(&error) {
            true => Self::WrongSecret,
            false => Self::Failed(error.to_string()),
        }
    }
}

pub async fn dial(connecting: Connecting, service: Service) -> Result<Link, HandshakeError> {
    let connection = connecting.await?;
    let (mut send, mut receive) = connection.open_bi().await?;
    let code = SERVICES.iter().position(|&known| known == service);
    let welcome = async {
        send.write_u8(code.expect("all are listed") as u8).await?;
        receive.read_u8().await
    };
    match welcome.await {
        Ok(_) => Ok(frames::link(service, (send, receive))),
        Err(error) => Err(match connection.close_reason() {
            Some(reason) => reason.into(),
            None => HandshakeError::Failed(error.to_string()),
        }),
    }
}

/// Takes links until nobody wants them.
pub async fn listen(endpoint: Endpoint, links: mpsc::Sender<Link>, strangers: Arc<Strangers>) {
    let handshakes = Arc::new(Semaphore::new(CONCURRENT_HANDSHAKES));
    loop {
        let incoming = tokio::select! {
            biased;
            () = links.closed() => return endpoint.set_server_config(None),
            incoming = endpoint.accept() => incoming,
        };
        let Some(incoming) = incoming else { return };
        let Ok(turn) = handshakes.clone().try_acquire_owned() else {
            incoming.refuse();
            continue;
        };
        let (links, strangers) = (links.clone(), strangers.clone());
        tokio::spawn(async move {
            let peer = incoming.remote_address();
            match timeout(DIAL_TIMEOUT, accept(incoming, &links)).await {
                Ok(Ok(())) => {}
                Ok(Err(HandshakeError::WrongSecret)) => strangers.report(peer),
                Ok(Err(error)) => debug!(%peer, %error, "a link was not made"),
                Err(_) => debug!(%peer, "a link was not made in time"),
            }
            drop(turn);
        });
    }
}

async fn accept(incoming: Incoming, links: &mpsc::Sender<Link>) -> Result<(), HandshakeError> {
    let failed = |error: std::io::Error| HandshakeError::Failed(error.to_string());
    let (mut send, mut receive) = incoming.await?.accept_bi().await?;
    let code = receive.read_u8().await.map_err(failed)?;
    let Some(&service) = SERVICES.get(usize::from(code)) else {
        return Err(HandshakeError::Failed(format!("unknown service {code}")));
    };
    if let Ok(place) = links.reserve().await {
        send.write_u8(code).await.map_err(failed)?;
        place.send(frames::link(service, (send, receive)));
    }
    Ok(())
}

/// Warns of nodes with another secret, seldom enough that their retries cannot fill the log.
#[derive(Default)]
pub struct Strangers {
    warned: Mutex<Option<Instant>>,
}

impl Strangers {
    pub fn report(&self, peer: SocketAddr) {
        let mut warned = self.warned.lock();
        if warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            *warned = Some(Instant::now());
            warn!(%peer, "no link: that node has a different cluster secret (EVERSHARD_SECRET)");
        }
    }
}

//! How a link begins. It is a connection of its own with one stream, on which the dialler names
//! the service in a byte. The listener sends the byte back: in TLS 1.3 the dialler finishes
//! first, and would not otherwise know that it was let in.

use std::{future::pending, io, net::SocketAddr, sync::Arc, time::Duration};

use evershard_transport::LogLimiter;
use quinn::{
    ConnectError, Connecting, ConnectionError, Endpoint, Incoming, RecvStream, SendStream,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::{Semaphore, mpsc},
    time::{error::Elapsed, timeout},
};
use tracing::{debug, warn};

use super::{
    frames::{self, Refused},
    identity::is_wrong_secret,
};
use crate::link::{Link, Service};

const CONCURRENT_HANDSHAKES: usize = 256;
pub const DIAL_TIMEOUT: Duration = Duration::from_secs(1);
const SERVICES: [Service; 2] = [Service::Calls, Service::Relay];

#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    #[error("it has a different cluster secret")]
    WrongSecret,
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Connection(ConnectionError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it asks for the unknown service {0}")]
    UnknownService(u8),
    #[error("it cannot be reached from {0}")]
    NoAddress(SocketAddr),
    #[error("nothing listens at its port")]
    Refused,
    #[error("it did not answer")]
    Timeout(#[from] Elapsed),
}

impl From<ConnectionError> for HandshakeError {
    fn from(error: ConnectionError) -> Self {
        match is_wrong_secret(&error) {
            true => Self::WrongSecret,
            false => Self::Connection(error),
        }
    }
}

pub async fn dial(
    connecting: Connecting,
    service: Service,
    mut refused: Refused,
) -> Result<Link, HandshakeError> {
    let stream = tokio::select! {
        biased;
        stream = open(connecting, service) => stream?,
        () = &mut refused => return Err(HandshakeError::Refused),
    };
    Ok(frames::link(service, stream, refused))
}

async fn open(
    connecting: Connecting,
    service: Service,
) -> Result<(SendStream, RecvStream), HandshakeError> {
    let connection = connecting.await?;
    let (mut send, mut receive) = connection.open_bi().await?;
    let code = SERVICES.iter().position(|&known| known == service);
    let welcome = async {
        send.write_u8(code.expect("all are listed") as u8).await?;
        receive.read_u8().await
    };
    match welcome.await {
        Ok(_) => Ok((send, receive)),
        Err(error) => Err(connection.close_reason().map_or(error.into(), Into::into)),
    }
}

/// Takes links until nobody wants them.
pub async fn listen(endpoint: Endpoint, links: mpsc::Sender<Link>, warnings: Arc<LogLimiter>) {
    let handshakes = Arc::new(Semaphore::new(CONCURRENT_HANDSHAKES));
    loop {
        let incoming = tokio::select! {
            biased;
            () = links.closed() => return endpoint.set_server_config(None),
            incoming = endpoint.accept() => incoming,
        };
        let Some(incoming) = incoming else { return };
        let Ok(permit) = handshakes.clone().try_acquire_owned() else {
            incoming.refuse();
            continue;
        };
        let (links, warnings) = (links.clone(), warnings.clone());
        tokio::spawn(async move {
            let peer = incoming.remote_address();
            match timeout(DIAL_TIMEOUT, accept(incoming, &links)).await {
                Ok(Ok(())) => {}
                Ok(Err(HandshakeError::WrongSecret)) => warn_of_wrong_secret(&warnings, peer),
                Ok(Err(error)) => debug!(%peer, %error, "a link was not made"),
                Err(_) => debug!(%peer, "a link was not made in time"),
            }
            drop(permit);
        });
    }
}

async fn accept(incoming: Incoming, links: &mpsc::Sender<Link>) -> Result<(), HandshakeError> {
    let (mut send, mut receive) = incoming.await?.accept_bi().await?;
    let code = receive.read_u8().await?;
    let service = *(SERVICES.get(usize::from(code))).ok_or(HandshakeError::UnknownService(code))?;
    if let Ok(place) = links.reserve().await {
        send.write_u8(code).await?;
        // A dead dialler is left to time out, so that a world sees a gateway's clients resume
        // before it sees them leave.
        place.send(frames::link(service, (send, receive), Box::pin(pending())));
    }
    Ok(())
}

pub fn warn_of_wrong_secret(warnings: &LogLimiter, peer: SocketAddr) {
    if warnings.allows() {
        warn!(%peer, "no link: that node has a different cluster secret (EVERSHARD_SECRET)");
    }
}

//! Serves HTTP connections, within limits that `axum::serve` does not have.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    time::Duration,
};

use axum::{Router, http::Request};
use evershard_transport::{TcpPeer, TlsAcceptor};
use hyper::{body::Incoming, server::conn::http1};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use tower::ServiceBuilder;
use tracing::warn;

/// Past this many the oldest is dropped, so that those who stall cannot keep others out.
const MAX_CONNECTIONS: usize = 4096;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a request's head, from when the connection opens or the last answer ends.
const HEAD_TIMEOUT: Duration = Duration::from_secs(20);
/// The pause when the system refuses a connection, as it does when file descriptors run out.
const REFUSAL_PAUSE: Duration = Duration::from_secs(1);

/// With `tls`, it takes HTTPS as well. Each request has its [`TcpPeer`] as an extension.
pub(super) async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router) {
    let mut connections = Connections::default();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => connections.add(open(stream, tls.clone(), routes.clone())),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => {
                warn!(%error, "cannot take HTTP connections just now");
                sleep(REFUSAL_PAUSE).await;
            }
        }
    }
}

async fn open(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router) -> io::Result<()> {
    let Some(tls) = tls else {
        let peer = TcpPeer::of(&stream)?;
        return answer(stream, peer, routes).await;
    };
    let (stream, peer) = timeout(HEAD_TIMEOUT, tls.accept(stream)).await??;
    answer(stream, peer, routes).await
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: TcpPeer,
    routes: Router,
) -> io::Result<()> {
    let service = ServiceBuilder::new()
        .map_request(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer);
            request
        })
        .service(routes);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
    connection.await.map_err(io::Error::other)
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<u64>,
    /// By the order of their arrival.
    open: BTreeMap<u64, AbortHandle>,
    arrivals: u64,
}

impl Connections {
    fn add(&mut self, connection: impl Future<Output = io::Result<()>> + Send + 'static) {
        while let Some(ended) = self.tasks.try_join_next() {
            if let Ok(number) = ended {
                self.open.remove(&number);
            }
        }
        if self.open.len() >= MAX_CONNECTIONS
            && let Some((_, oldest)) = self.open.pop_first()
        {
            oldest.abort();
        }
        let number = self.arrivals;
        self.arrivals += 1;
        let task = self.tasks.spawn(async move {
            // Its errors are the client's.
            let _ = connection.await;
            number
        });
        self.open.insert(number, task);
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex},
        time::Instant,
    };

    use super::*;

    async fn send(connections: &mut Connections, request: &str) -> DuplexStream {
        let slow = async || sleep(3 * HEAD_TIMEOUT).await;
        let (mut client, server) = duplex(4 * MAX_HEAD_BYTES);
        client.write_all(request.as_bytes()).await.unwrap();
        let peer = TcpPeer {
            address: [127, 0, 0, 1].into(),
            is_local: true,
            is_encrypted: false,
        };
        connections.add(answer(
            server,
            peer,
            Router::new().route("/slow", get(slow)),
        ));
        client
    }

    async fn until_closed(mut client: DuplexStream) -> (String, Duration) {
        let (mut answer, start) = (String::new(), Instant::now());
        client.read_to_string(&mut answer).await.unwrap();
        (answer, start.elapsed())
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_idle_or_endless_client_is_closed_but_a_slow_answer_is_not_cut() {
        let endless = format!("GET / HTTP/1.1\r\nx: {}", "x".repeat(2 * MAX_HEAD_BYTES));
        let mut connections = Connections::default();
        for (request, status, wait) in [
            ("", "", HEAD_TIMEOUT),
            ("GET / HTTP/1.1\r\n", "", HEAD_TIMEOUT),
            ("GET /slow HTTP/1.1\r\n\r\n", "200", 4 * HEAD_TIMEOUT),
            (&endless, "431", Duration::ZERO),
        ] {
            let (answer, waited) = until_closed(send(&mut connections, request).await).await;
            assert_eq!(answer.split(' ').nth(1).unwrap_or_default(), status);
            assert_eq!(waited.as_secs(), wait.as_secs(), "{answer}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn silent_clients_cannot_keep_another_out() {
        let (mut connections, mut silent) = (Connections::default(), Vec::new());
        for _ in 0..MAX_CONNECTIONS {
            silent.push(send(&mut connections, "").await);
        }
        let (answer, _) =
            until_closed(send(&mut connections, "GET / HTTP/1.0\r\n\r\n").await).await;
        assert!(answer.contains("404"), "{answer}");
        assert_eq!(until_closed(silent.remove(0)).await.1, Duration::ZERO);
        assert_eq!(connections.open.len(), MAX_CONNECTIONS);
    }
}

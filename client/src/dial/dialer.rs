use std::{
    io,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use evershard_protocol::proto::login::Gateway;
use evershard_transport::{Connection, Dialer, Inbox, Sockets};
use futures_util::FutureExt;
use tokio::time::{sleep, timeout};
use tracing::debug;

use super::{
    Discovery, Fallback,
    fallback::{open_websocket, quic_or},
    race::first_success,
    socket::ClientSockets,
};
use crate::{ConnectError, DiscoveryError, Impairment, LoginError, Random, session::Dial};

/// How long a gateway has to itself before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(500);
/// QUIC's own retries get ever further apart, so a fresh handshake finds a mended network sooner.
const REDIAL_TIMEOUT: Duration = Duration::from_secs(3);

/// A new connection to a gateway.
pub(crate) struct Dialled {
    pub gateway: Gateway,
    pub connection: Connection,
    pub inbox: Inbox,
    /// Once set, its UDP socket loses every packet. For tests.
    pub cut: Arc<AtomicBool>,
}

#[derive(Clone)]
pub(crate) struct GatewayDialer {
    pub discovery: Arc<dyn Discovery>,
    pub fallback: Fallback,
    /// Towards the server and from it, and the source of each socket's seeds.
    pub impairment: Option<([Impairment; 2], Random)>,
    pub random: Random,
    sockets: Arc<dyn Sockets>,
    /// Without one, each connection has a socket of its own.
    shared: Option<(Dialer, Arc<AtomicBool>)>,
}

impl GatewayDialer {
    pub fn new(discovery: Arc<dyn Discovery>, sockets: Arc<dyn Sockets>, random: Random) -> Self {
        Self {
            discovery,
            fallback: Fallback::None,
            impairment: None,
            random,
            sockets,
            shared: None,
        }
    }

    /// Makes the connections from now on share one new socket, which costs many bots less.
    /// Impaired connections each keep their own.
    #[cfg(feature = "bots")]
    pub fn share_a_socket(&mut self) {
        self.shared = self.impairment.is_none().then(|| self.bind());
    }

    /// Connects to one of `named`. They may have died or changed their certificates since they
    /// were named, so if none answers, it asks for `fresh` ones.
    pub async fn connect_or(
        &self,
        named: &[Gateway],
        fresh: impl Future<Output = Result<Vec<Gateway>, DiscoveryError>>,
    ) -> Result<Dialled, LoginError> {
        match self.connect(named).await {
            Ok(dialled) => Ok(dialled),
            Err(error) => match fresh.await {
                Ok(fresh) if fresh.iter().any(|it| !named.contains(it)) => {
                    self.connect(&fresh).await
                }
                _ => Err(error),
            },
        }
    }

    /// Makes one attempt to reach a game gateway for a resume.
    pub async fn redial(mut self, dial: Dial) -> Option<Dialled> {
        // A fresh socket, in case it is the old one's route that failed.
        self.shared = None;
        sleep(dial.delay).await;
        let elsewhere = async {
            let mut named = self.discovery.game_gateways().await?;
            named.retain(|gateway| !dial.gateways.contains(gateway));
            self.connect(&named).await
        };
        let attempts = match dial.head_start {
            Some(_) => vec![self.connect(&dial.gateways).boxed(), elsewhere.boxed()],
            None => Vec::from_iter(dial.gateways.chunks(1).map(|it| self.connect(it).boxed())),
        };
        let head_start = dial.head_start.unwrap_or_default();
        match timeout(REDIAL_TIMEOUT, first_success(attempts, head_start)).await {
            Ok(Ok(dialled)) => return Some(dialled),
            Ok(Err(errors)) => debug!(?errors, "an attempt to resume failed"),
            Err(_) => debug!("an attempt to resume got no answer"),
        }
        None
    }

    /// Connects to the first of `gateways` that answers.
    async fn connect(&self, gateways: &[Gateway]) -> Result<Dialled, LoginError> {
        let (dialer, cut) = &self.shared.clone().unwrap_or_else(|| self.bind());
        let attempts = gateways.iter().map(|gateway| async move {
            let quic = dialer.connect(gateway);
            let (connection, inbox) = match self.fallback.url(gateway) {
                Some(url) => quic_or(quic, Box::pin(open_websocket(url, gateway))).await?,
                None => quic.await?,
            };
            Ok(Dialled {
                gateway: gateway.clone(),
                connection,
                inbox,
                cut: cut.clone(),
            })
        });
        let connected = first_success(attempts.collect(), HEAD_START).await;
        let none = || ConnectError::Address(String::new(), io::ErrorKind::NotFound.into());
        connected.map_err(|failures| failures.into_iter().next().unwrap_or_else(none).into())
    }

    fn bind(&self) -> (Dialer, Arc<AtomicBool>) {
        let cut = Arc::<AtomicBool>::default();
        let sockets = ClientSockets {
            inner: self.sockets.clone(),
            impairment: self.impairment.clone(),
            cut: cut.clone(),
        };
        (Dialer::bind(Arc::new(sockets), &self.random), cut)
    }
}

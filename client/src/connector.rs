use std::{fmt, ops::ControlFlow, sync::Arc};

use evershard_transport::{Sockets, SystemSockets};

use crate::{
    Account, Client, CloseReason, Discovery, Event, Impairment, Login, LoginError, Pass, Random,
    UrlError,
    client::{Observer, Settings},
    dial::{Fallback, GatewayDialer, HttpDiscovery},
};

/// Knows where a server is and how to connect to it. It makes any number of [`Client`]s, and
/// cloning it is cheap. Connecting needs a tokio runtime.
#[derive(Clone)]
pub struct Connector {
    pub(crate) dialer: GatewayDialer,
    pub(crate) settings: Settings,
}

impl Connector {
    /// A connector for the `http://` or `https://` URL of `dev`, an appmgr, a login, or a proxy
    /// before them. Several, joined by commas, are tried in turn.
    ///
    /// `http://` is only for loopback and private addresses. An `https://` URL that ends in
    /// `#sha256=HEX` trusts the certificate with that fingerprint, in place of the system's
    /// authorities.
    ///
    /// Where UDP is blocked, it connects to a gateway's WebSocket instead, which must be encrypted
    /// unless it is on loopback.
    pub fn new(urls: &str) -> Result<Self, UrlError> {
        let discovery = Arc::new(HttpDiscovery::new(urls)?);
        let (sockets, random) = (Arc::new(SystemSockets), Random::from_system());
        let mut connector = Self::from_parts(discovery.clone(), sockets, random);
        connector.dialer.fallback = match discovery.is_encrypted() {
            true => Fallback::Encrypted,
            false => Fallback::EncryptedOrLoopback,
        };
        Ok(connector)
    }

    /// A connector for a simulation. It uses no sockets but `sockets`.
    #[doc(hidden)]
    pub fn from_parts(
        discovery: Arc<dyn Discovery>,
        sockets: Arc<dyn Sockets>,
        random: Random,
    ) -> Self {
        Self {
            dialer: GatewayDialer::new(discovery, sockets, random),
            settings: Settings::default(),
        }
    }

    /// What it asks for gateways.
    #[doc(hidden)]
    pub fn discovery(&self) -> Arc<dyn Discovery> {
        self.dialer.discovery.clone()
    }

    /// Whether a client resumes when its connection drops. On by default.
    pub fn with_resume(mut self, resume: bool) -> Self {
        self.settings.session.resume = resume;
        self
    }

    /// Whether [`Client::predicted_pose`] answers to moves before the server has. On by default;
    /// it costs a route search a move.
    pub fn with_prediction(mut self, predict: bool) -> Self {
        self.settings.session.predict = predict;
        self
    }

    /// Whether [`WorldEvent::Moved`](crate::WorldEvent::Moved) is reported. Off by default, since
    /// it is by far the most frequent event.
    pub fn with_motion_events(mut self, report: bool) -> Self {
        self.settings.session.report_motion = report;
        self
    }

    /// How many unread events a client keeps. The default, 32,768, has room for a first view of
    /// thousands of entities.
    pub fn with_event_capacity(mut self, events: usize) -> Self {
        self.settings.event_capacity = events;
        self
    }

    /// Shows a simulation each event as it happens, whether or not it is read.
    #[doc(hidden)]
    pub fn with_event_watcher(mut self, watch: Observer<Event>) -> Self {
        self.settings.on_event = Some(watch);
        self
    }

    /// Puts a simulated link beneath QUIC: `up` towards the server and `down` from it. Each
    /// connection has a link of its own, and none goes round it by a WebSocket.
    ///
    /// ```
    /// use std::time::Duration;
    /// use evershard_client::{Connector, Impairment};
    ///
    /// let latency = Duration::from_millis(75);
    /// let bad = Impairment::default().latency(latency).loss(0.05);
    /// let connector = Connector::new("http://127.0.0.1:7450")?.with_impairment(bad, bad, 1);
    /// # Ok::<(), evershard_client::UrlError>(())
    /// ```
    pub fn with_impairment(mut self, up: Impairment, down: Impairment, seed: u64) -> Self {
        if [up, down] != [Impairment::default(); 2] {
            self.dialer.impairment = Some(([up, down], Random::from_seed(seed)));
            self.dialer.fallback = Fallback::None;
        }
        self
    }

    /// Signs in and enters the world as `character`, which is created if it is missing. With
    /// `None`, that is the one named as the account, or else the account's first. If the login
    /// gateway dies or stops meanwhile, it starts again once.
    pub async fn play(
        &self,
        account: Account,
        character: Option<&str>,
    ) -> Result<Client, LoginError> {
        let pass = match self.fetch_pass(&account, character).await {
            Err(LoginError::Closed(closed))
                if matches!(closed.reason, CloseReason::Lost | CloseReason::ShuttingDown) =>
            {
                self.fetch_pass(&account, character).await
            }
            pass => pass,
        };
        self.enter(pass?).await
    }

    async fn fetch_pass(
        &self,
        account: &Account,
        character: Option<&str>,
    ) -> Result<Pass, LoginError> {
        let (mut login, mut request) = (self.log_in().await?, account.first_request.clone());
        loop {
            let reply = login.ask(request.clone()).await;
            match account.next_step(character, login.account(), request, reply)? {
                ControlFlow::Continue(next) => request = next,
                ControlFlow::Break(pass) => return Ok(pass),
            }
        }
    }

    /// Connects to a login gateway.
    pub async fn log_in(&self) -> Result<Login, LoginError> {
        let named = || self.dialer.discovery.login_gateways();
        let dialled = self.dialer.connect_or(&named().await?, named()).await?;
        Login::greet(dialled.connection, dialled.inbox).await
    }

    /// Connects to the game gateway of a pass, and returns once the character is in a world.
    pub async fn enter(&self, pass: Pass) -> Result<Client, LoginError> {
        Client::connect(self.dialer.clone(), self.settings.clone(), pass).await
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").finish_non_exhaustive()
    }
}

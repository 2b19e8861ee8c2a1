use std::{fmt, sync::Arc};

use evershard_transport::{Sockets, SystemSockets};

use crate::{
    Account, Client, CloseReason, Discovery, Impairment, Login, LoginError, Pass, Random, UrlError,
    client::Settings,
    discovery::HttpDiscovery,
    socket::{Fallback, ImpairedSockets, Line},
};

/// Knows where a server is and how to connect to it. It makes any number of [`Client`]s, and
/// cloning it is cheap. Connecting needs a tokio runtime.
#[derive(Clone)]
pub struct Connector {
    pub(crate) discovery: Arc<dyn Discovery>,
    sockets: Arc<dyn Sockets>,
    /// Whether `sockets` simulate a link, which two clients must not share.
    impaired: bool,
    fallback: Fallback,
    /// Without one, each connection has a socket of its own.
    shared_line: Option<Line>,
    pub(crate) random: Random,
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
        let fallback = if discovery.is_encrypted() {
            Fallback::Encrypted
        } else {
            Fallback::EncryptedOrLoopback
        };
        Ok(Self {
            fallback,
            ..Self::from_parts(discovery, sockets, random)
        })
    }

    /// A connector for a simulation. It uses no sockets but `sockets`.
    #[doc(hidden)]
    pub fn from_parts(
        discovery: Arc<dyn Discovery>,
        sockets: Arc<dyn Sockets>,
        random: Random,
    ) -> Self {
        Self {
            discovery,
            sockets,
            impaired: false,
            fallback: Fallback::None,
            shared_line: None,
            random,
            settings: Settings::default(),
        }
    }

    /// Whether a client resumes when its link drops. On by default.
    pub fn with_resume(mut self, resume: bool) -> Self {
        self.settings.resume = resume;
        self
    }

    /// Whether [`Client::predicted_pose`] answers to moves before the server has. On by default;
    /// it costs a route search a move.
    pub fn with_prediction(mut self, predict: bool) -> Self {
        self.settings.predict = predict;
        self
    }

    /// Whether [`WorldEvent::Moved`](crate::WorldEvent::Moved) is reported. Off by default, since
    /// it is by far the most frequent event.
    pub fn with_motion_events(mut self, report: bool) -> Self {
        self.settings.report_motion = report;
        self
    }

    /// How many unread events a client keeps. The default, 32,768, has room for a first view of
    /// thousands of entities.
    pub fn with_event_capacity(mut self, events: usize) -> Self {
        self.settings.event_capacity = events;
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
    /// # Ok::<(), crate::UrlError>(())
    /// ```
    pub fn with_impairment(mut self, up: Impairment, down: Impairment, seed: u64) -> Self {
        if [up, down] != [Impairment::default(); 2] {
            self.sockets = Arc::new(ImpairedSockets::new(self.sockets, up, down, seed));
            self.impaired = true;
            self.fallback = Fallback::None;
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
        let mut login = self.log_in().await?;
        account.sign_in(&mut login).await?;
        let found = account.find_or_create_character(&mut login, character);
        let character = found.await?;
        login.select(character).await
    }

    /// Connects to a login gateway.
    pub async fn log_in(&self) -> Result<Login, LoginError> {
        let (line, named) = (self.line(), self.discovery.login_gateways().await?);
        let (_, connection, inbox) = match line.connect(&named).await {
            Ok(connected) => connected,
            // They may have died or changed their certificates just as they were named.
            Err(error) => match self.discovery.login_gateways().await {
                Ok(fresh) if fresh != named => line.connect(&fresh).await?,
                _ => return Err(error.into()),
            },
        };
        Login::greet(connection, inbox).await
    }

    /// Connects to the game gateway of a pass, and returns once the character is in a world.
    pub async fn enter(&self, pass: Pass) -> Result<Client, LoginError> {
        Client::connect(self, pass).await
    }

    /// The same, but with one socket for all its connections, which costs a crowd less.
    pub(crate) fn sharing_a_socket(&self) -> Self {
        Self {
            shared_line: (!self.impaired).then(|| self.fresh_line()),
            ..self.clone()
        }
    }

    pub(crate) fn line(&self) -> Line {
        (self.shared_line.clone()).unwrap_or_else(|| self.fresh_line())
    }

    pub(crate) fn fresh_line(&self) -> Line {
        Line::new(self.sockets.clone(), self.fallback, &self.random)
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").finish_non_exhaustive()
    }
}

use std::time::Duration;

/// How a game gateway behaves.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The host, with or without a port, that clients are told to dial.
    /// By default, the address that it listens on.
    pub advertise: Option<String>,
    /// How long a character stays without a connection, until a space's lease says. Clients are
    /// told, and tickets outlast it. 30 s.
    pub grace: Duration,
    /// How long a new connection has to show a token or a ticket. 10 s.
    pub hello_timeout: Duration,
    /// How long a player waits for a world before being told to try again. 60 s.
    pub placement_timeout: Duration,
    /// The frames and datagrams that a player may send in a second, and five times as many at
    /// once. Past that its datagrams are dropped and its frames wait. 200.
    pub messages_per_second: u32,
    /// The same for bytes, with four times as many at once. 256 KiB.
    pub bytes_per_second: u32,
    /// Connections past this many are told to try again. 20,000.
    pub max_connections: usize,
    /// How long a drain waits for clients to move, before it closes their connections. 20 s.
    pub drain_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            advertise: None,
            grace: Duration::from_secs(30),
            hello_timeout: Duration::from_secs(10),
            placement_timeout: Duration::from_secs(60),
            messages_per_second: 200,
            bytes_per_second: 256 << 10,
            max_connections: 20_000,
            drain_timeout: Duration::from_secs(20),
        }
    }
}

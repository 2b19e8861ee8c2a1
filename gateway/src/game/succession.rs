//! What a player's host that can migrate shares with its game gateway.

use std::{collections::BTreeMap, future::pending};

use evershard_cluster::latest::Latest;
use evershard_protocol::proto::login::Gateway;
use parking_lot::Mutex;

/// Where clients are to go if this gateway is lost, and whom it serves until then.
#[derive(Debug, Default)]
pub struct Succession {
    hosts: Latest<Hosts>,
    /// How many connections each account has.
    connected: Mutex<BTreeMap<u64, usize>>,
}

/// As in `Welcome`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Hosts {
    pub gateways: Vec<Gateway>,
    pub url: String,
}

impl Succession {
    /// Tells every client of these gateways and of this host's URL, if that is news.
    pub fn announce(&self, gateways: Vec<Gateway>, url: String) {
        self.hosts.set(Hosts { gateways, url });
    }

    /// The accounts that are connected.
    pub fn accounts(&self) -> Vec<u64> {
        self.connected.lock().keys().copied().collect()
    }

    /// Counts an account as connected while the result is kept.
    pub(super) fn count(&self, account: u64) -> impl Send {
        *self.connected.lock().entry(account).or_default() += 1;
        scopeguard::guard((), move |()| {
            let mut connected = self.connected.lock();
            match connected[&account] {
                1 => connected.remove(&account),
                count => connected.insert(account, count - 1),
            };
        })
    }
}

/// What one client was last told. On any other server, that is always nothing.
pub(super) struct HostsWatch<'a>(Option<(&'a Latest<Hosts>, Hosts)>);

impl<'a> HostsWatch<'a> {
    pub fn new(succession: Option<&'a Succession>) -> Self {
        Self(succession.map(|it| (&it.hosts, Hosts::default())))
    }

    /// What to tell it now.
    pub fn take(&mut self) -> Hosts {
        let Some((latest, told)) = &mut self.0 else {
            return Hosts::default();
        };
        *told = latest.get();
        told.clone()
    }

    pub async fn changed(&self) {
        match &self.0 {
            Some((latest, told)) => latest.until(|hosts| hosts != told).await,
            None => pending().await,
        }
    }

    pub fn has_changed(&self) -> bool {
        (self.0.as_ref()).is_some_and(|(latest, told)| latest.get() != *told)
    }
}

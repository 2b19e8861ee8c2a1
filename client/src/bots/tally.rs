//! What the bots note down while they run.

use std::{sync::Arc, time::Duration};

use super::{LoginStages, Summary, summary::Times};
use crate::{Client, Closed, Stats};

const KEPT_MESSAGES: usize = 5;

#[derive(Clone, Copy)]
pub(super) enum LoginStage {
    Connect,
    SignIn,
    CreateCharacter,
    Select,
    Enter,
    Teleport,
}

#[derive(Default)]
pub(super) struct Tally {
    /// Those that have entered.
    pub clients: Vec<Arc<Client>>,
    pub failed: usize,
    pub refusals: u64,
    pub input_to_update: Times,
    disconnects: u64,
    errors: u64,
    messages: Vec<String>,
    login: [Times; 6],
}

impl Tally {
    pub fn record_stage(&mut self, stage: LoginStage, time: Duration) {
        self.login[stage as usize].record(time);
    }

    pub fn record_error(&mut self, message: String) {
        self.errors += 1;
        self.keep(message);
    }

    pub fn record_disconnect(&mut self, closed: &Closed) {
        self.disconnects += 1;
        self.keep(format!("disconnected: {closed}"));
    }

    /// Fills in all but the rates and the latency.
    pub fn complete(&self, timed: Summary) -> Summary {
        let [connect, sign_in, create_character, select, enter, teleport] =
            self.login.each_ref().map(Times::percentiles);
        Summary {
            count: self.clients.len() + self.failed,
            entered: self.clients.len(),
            disconnects: self.disconnects,
            errors: self.errors,
            refusals: self.refusals,
            login_ms: LoginStages {
                connect,
                sign_in,
                create_character,
                select,
                enter,
                teleport,
            },
            error_messages: self.messages.clone(),
            ..timed
        }
    }

    fn keep(&mut self, message: String) {
        if self.messages.len() < KEPT_MESSAGES && !self.messages.contains(&message) {
            self.messages.push(message);
        }
    }
}

/// The counts of all clients together.
pub(super) fn total(clients: &[Arc<Client>]) -> Stats {
    let mut total = Stats::default();
    for stats in clients.iter().map(|client| client.stats()) {
        total.state_packets += stats.state_packets;
        total.bytes_received += stats.bytes_received;
        total.bytes_sent += stats.bytes_sent;
        total.resumes += stats.resumes;
    }
    total
}

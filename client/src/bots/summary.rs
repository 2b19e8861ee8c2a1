//! What a run of bots measured.

use std::{fmt, time::Duration};

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::printable::printable;

const KEPT_MESSAGES: usize = 5;

/// The result of [`run`](super::run). Rates and latencies cover the timed part alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// How many bots were asked for.
    pub count: usize,
    /// How many reached the world, and the map if one was named.
    pub entered: usize,
    /// How many of those lost their connection for good.
    pub disconnects: u64,
    /// How often one resumed on a new connection.
    pub resumes: u64,
    /// Failed logins and failed turns.
    pub errors: u64,
    /// Calls and moves that the world refused.
    pub refusals: u64,
    /// How long the timed part took.
    pub seconds: f64,
    /// State packets a second, per bot that entered.
    pub updates_per_second: f64,
    /// Bytes of UDP payload received a second, per bot that entered.
    pub bytes_down_per_second: f64,
    /// The same for bytes sent.
    pub bytes_up_per_second: f64,
    /// From a move until the first state packet that reflects it.
    pub input_to_update_ms: Percentiles,
    /// The time that each stage of logging in took.
    pub login_ms: LoginStages,
    /// The first few distinct messages of errors and disconnects.
    pub error_messages: Vec<String>,
}

/// The stages from nothing to a character in a world.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct LoginStages<T = Percentiles> {
    /// Discovery, and the handshake with the login gateway.
    pub connect: T,
    /// Making a guest account.
    pub sign_in: T,
    /// Creating its character.
    pub create_character: T,
    /// Getting a token.
    pub select: T,
    /// From connecting to the game gateway until the character is in view.
    pub enter: T,
    /// Going on to the map that was named.
    pub teleport: T,
}

/// A distribution of times, in milliseconds. All are 0 if there are no samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Percentiles {
    /// How many times were taken.
    pub samples: u64,
    /// The median.
    pub p50: f64,
    /// The 90th percentile.
    pub p90: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The longest.
    pub max: f64,
}

/// Times, in microseconds.
pub struct Times(Histogram<u64>);

impl Default for Times {
    fn default() -> Self {
        const HOUR: u64 = 3_600_000_000;
        Self(Histogram::new_with_max(HOUR, 3).expect("these bounds are valid"))
    }
}

impl Times {
    pub fn record(&mut self, time: Duration) {
        self.0.saturating_record(time.as_micros() as u64);
    }

    pub fn percentiles(&self) -> Percentiles {
        let at = |quantile| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        Percentiles {
            samples: self.0.len(),
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            max: at(1.0),
        }
    }
}

impl LoginStages<Times> {
    pub(super) fn percentiles(&self) -> LoginStages {
        LoginStages {
            connect: self.connect.percentiles(),
            sign_in: self.sign_in.percentiles(),
            create_character: self.create_character.percentiles(),
            select: self.select.percentiles(),
            enter: self.enter.percentiles(),
            teleport: self.teleport.percentiles(),
        }
    }
}

impl Summary {
    pub(super) fn record_error(&mut self, error: impl ToString) {
        self.errors += 1;
        self.keep_message(error.to_string());
    }

    pub(super) fn keep_message(&mut self, message: String) {
        if self.error_messages.len() < KEPT_MESSAGES && !self.error_messages.contains(&message) {
            self.error_messages.push(message);
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} of {} bots entered; {} disconnects, {} resumes, {} errors, {} refusals",
            self.entered, self.count, self.disconnects, self.resumes, self.errors, self.refusals
        )?;
        writeln!(
            f,
            "per bot over {:.1} s: {:.1} updates/s, {:.0} B/s down, {:.0} B/s up",
            self.seconds,
            self.updates_per_second,
            self.bytes_down_per_second,
            self.bytes_up_per_second
        )?;
        write!(
            f,
            "{:<18}{:>9}{:>9}{:>9}{:>9}{:>9}",
            "ms", "p50", "p90", "p99", "max", "samples"
        )?;
        let rows = [
            ("connect", self.login_ms.connect),
            ("sign in", self.login_ms.sign_in),
            ("create character", self.login_ms.create_character),
            ("select", self.login_ms.select),
            ("enter", self.login_ms.enter),
            ("teleport", self.login_ms.teleport),
            ("input to update", self.input_to_update_ms),
        ];
        for (name, times) in rows.into_iter().filter(|(_, times)| times.samples > 0) {
            write!(
                f,
                "\n{name:<18}{:>9.1}{:>9.1}{:>9.1}{:>9.1}{:>9}",
                times.p50, times.p90, times.p99, times.max, times.samples
            )?;
        }
        for message in &self.error_messages {
            write!(f, "\nerror: {}", printable(message))?;
        }
        Ok(())
    }
}

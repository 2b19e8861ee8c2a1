use std::{
    backtrace::{Backtrace, BacktraceStatus},
    io::{IsTerminal, Write},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use clap::{Args, ValueEnum};
use tracing::error;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::log_queue::{DROPPED_LINES, LogQueue};

/// How long an ending process waits for stderr to take its last lines.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Args)]
pub(super) struct Options {
    /// What to log on stderr: a level, or filters such as `info,evershard_kernel=debug`
    #[arg(
        long,
        global = true,
        env = "EVERSHARD_LOG",
        default_value = "warn,evershard=info",
        value_name = "FILTER"
    )]
    log: String,
    /// How to write logs
    #[arg(long, global = true, env = "EVERSHARD_LOG_FORMAT", value_enum, default_value_t = Format::Text)]
    log_format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// The process's stderr. Dropping this waits a little for what is queued.
pub(super) struct Stderr(Arc<LogQueue>);

impl Stderr {
    pub fn open() -> std::io::Result<Self> {
        LogQueue::start(std::io::stderr(), DROPPED_LINES.clone()).map(Self)
    }

    /// Prints a line after those that were logged.
    pub fn line(&self, text: &str) {
        let _ = (&*self.0).write_all(format!("{text}\n").as_bytes());
    }
}

impl Drop for Stderr {
    fn drop(&mut self) {
        self.0.drain(EXIT_TIMEOUT);
    }
}

impl Options {
    pub fn install(self, stderr: &Stderr) -> anyhow::Result<()> {
        let filter: Targets = (self.log.parse()).with_context(|| format!("--log {}", self.log))?;
        let lines = tracing_subscriber::fmt::layer()
            .log_internal_errors(false)
            .with_writer(stderr.0.clone());
        let is_terminal = std::io::stderr().is_terminal();
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(is_terminal).with_target(false).boxed(),
            Format::Json => (lines.json().flatten_event(true).with_current_span(false)).boxed(),
        };
        // A game that has installed a subscriber of its own keeps it.
        let _ = (tracing_subscriber::registry().with(filter).with(lines)).try_init();
        Ok(())
    }
}

/// Has panics go to the log. Rust's own report would block its thread on a stuck stderr.
pub(super) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let at = panic.location().map(tracing::field::display);
        let (cause, backtrace) = (panic.payload_as_str(), Backtrace::capture());
        let backtrace = (backtrace.status() == BacktraceStatus::Captured).then_some(backtrace);
        let backtrace = backtrace.map(tracing::field::display);
        error!(at, cause, backtrace, "a thread panicked");
    }));
}

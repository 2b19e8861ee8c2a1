use std::io::IsTerminal;

use anyhow::Context;
use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

#[derive(Args)]
pub(super) struct Options {
    /// What to log on stderr: a level, or filters such as `info,evershard_space=debug`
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

impl Options {
    pub fn install(self) -> anyhow::Result<()> {
        let filter =
            EnvFilter::try_new(&self.log).with_context(|| format!("--log {}", self.log))?;
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr);
        // A game that has installed a subscriber of its own keeps it.
        let _ = match self.log_format {
            Format::Text => logs
                .with_ansi(std::io::stderr().is_terminal())
                .with_target(false)
                .try_init(),
            Format::Json => logs
                .json()
                .flatten_event(true)
                .with_current_span(false)
                .try_init(),
        };
        Ok(())
    }
}

//! Logs with simulated timestamps: shown when a test fails, and recorded on request.

use std::{
    cell::{Cell, RefCell},
    fmt, io,
    sync::Once,
};

use tokio::time::Instant;
use tracing::Level;
use tracing_subscriber::{
    filter::Targets,
    fmt::{format::Writer, layer},
    prelude::*,
};

thread_local! {
    static START: Cell<Option<Instant>> = const { Cell::new(None) };
    static RECORDING: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

/// One subscriber serves all tests, since tracing remembers for the whole process who listens.
pub fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let ours = |level| Targets::new().with_targets([("evershard", level), ("product", level)]);
        let timer: fn(&mut Writer<'_>) -> fmt::Result = |writer| {
            let elapsed = START.get().map(|start| start.elapsed());
            write!(writer, "{:?}", elapsed.unwrap_or_default())
        };
        let shown = layer().with_ansi(false).with_timer(timer);
        let recorded = layer().with_ansi(false).with_timer(timer);
        tracing_subscriber::registry()
            .with(shown.with_test_writer().with_filter(ours(Level::INFO)))
            .with((recorded.with_writer(|| Recorder)).with_filter(ours(Level::TRACE)))
            .init();
    });
}

pub(super) fn start_clock() {
    START.set(Some(Instant::now()));
}

/// Every event of our crates on this thread while `run` runs, a line each.
pub fn record(run: impl FnOnce()) -> String {
    RECORDING.set(Some(Vec::new()));
    run();
    String::from_utf8(RECORDING.take().unwrap()).unwrap()
}

struct Recorder;

impl io::Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        RECORDING
            .with_borrow_mut(|recording| recording.iter_mut().for_each(|all| all.extend(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Writes the log on a thread of its own, so that a full disk or a stuck pipe holds nothing up.

use std::{
    collections::VecDeque,
    io::{self, Write},
    sync::{Arc, LazyLock},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use prometheus_client::metrics::counter::Counter;
use tracing::warn;

/// Lines that would make the queue longer than this are dropped.
const MAX_QUEUED_BYTES: usize = 4 << 20;

/// Lines of this process that found the queue full, or could not be written.
pub(crate) static DROPPED_LINES: LazyLock<Counter> = LazyLock::new(Counter::default);

/// Each `write` is one line, and neither blocks nor fails.
pub(super) struct LogQueue {
    queued: Mutex<Queued>,
    filled: Condvar,
    emptied: Condvar,
    dropped: Counter,
}

#[derive(Default)]
struct Queued {
    lines: VecDeque<Vec<u8>>,
    /// With those of the line that is being written.
    bytes: usize,
}

impl LogQueue {
    pub fn start(output: impl Write + Send + 'static, dropped: Counter) -> io::Result<Arc<Self>> {
        let queue = Arc::new(Self {
            queued: Mutex::default(),
            filled: Condvar::new(),
            emptied: Condvar::new(),
            dropped,
        });
        let (thread, same) = (std::thread::Builder::new(), queue.clone());
        thread
            .name("log".into())
            .spawn(move || same.copy_to(output))?;
        Ok(queue)
    }

    /// Waits until every line is written, but no longer than `timeout`.
    pub fn drain(&self, timeout: Duration) {
        let mut queued = self.queued.lock();
        (self.emptied).wait_while_for(&mut queued, |queued| queued.bytes > 0, timeout);
    }

    fn copy_to(&self, mut output: impl Write) {
        let mut reported = 0;
        loop {
            let mut queued = self.queued.lock();
            (self.filled).wait_while(&mut queued, |queued| queued.lines.is_empty());
            let line = queued.lines.pop_front().unwrap_or_default();
            let has_caught_up = queued.lines.is_empty();
            drop(queued);
            if output.write_all(&line).is_err() {
                self.dropped.inc();
            } else if has_caught_up && self.dropped.get() > reported {
                let lines = self.dropped.get() - reported;
                reported += lines;
                warn!(
                    lines,
                    "log lines were dropped, since stderr did not take them"
                );
            }
            self.queued.lock().bytes -= line.len();
            self.emptied.notify_all();
        }
    }
}

impl Write for &LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queued = self.queued.lock();
        if queued.bytes + line.len() > MAX_QUEUED_BYTES {
            self.dropped.inc();
        } else {
            queued.bytes += line.len();
            queued.lines.push_back(line.to_vec());
            self.filled.notify_one();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_pipe_that_nobody_reads_costs_lines_and_holds_no_writer_up() {
        let ((mut reader, writer), dropped) = (io::pipe().unwrap(), Counter::default());
        let queue = LogQueue::start(writer, dropped.clone()).unwrap();
        // Longer than any pipe's buffer, so none is written whole.
        let line = vec![b'x'; MAX_QUEUED_BYTES / 2];
        (0..5).for_each(|_| (&*queue).write_all(&line).unwrap());
        assert_eq!(dropped.get(), 3);

        reader.read_exact(&mut vec![0; line.len()]).unwrap();
        drop(reader);
        queue.drain(Duration::from_secs(60));
        assert_eq!(dropped.get(), 4);
    }
}

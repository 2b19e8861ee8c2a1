//! The signals that stop a server.

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, CtrlClose, ctrl_c, ctrl_close};

/// Catches Ctrl-C, SIGTERM and SIGHUP, from the moment that it is made.
#[cfg(unix)]
pub(super) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// Absent under `nohup`.
    hangup: Option<Signal>,
}

#[cfg(windows)]
pub(super) struct Signals {
    interrupt: CtrlC,
    terminate: CtrlClose,
    hangup: Option<CtrlClose>,
}

impl Signals {
    #[cfg(unix)]
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: ((!ignores_hangup()).then(|| signal(SignalKind::hangup()))).transpose()?,
        })
    }

    #[cfg(windows)]
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: ctrl_c()?,
            terminate: ctrl_close()?,
            hangup: None,
        })
    }

    /// Completes at the signal that asks the server to stop. Cancel-safe.
    pub async fn first(&mut self) {
        let hangup = async { self.hangup.as_mut()?.recv().await };
        tokio::select! {
            biased;
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            Some(()) = hangup => {}
        }
    }

    /// Completes at a further signal. SIGHUP does not count, since a closing terminal sends it twice.
    pub async fn second(&mut self) {
        self.hangup = None;
        self.first().await;
    }
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "no safe call reads a signal's disposition")]
fn ignores_hangup() -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and a call with no new action only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

use std::{ffi::c_char, mem::MaybeUninit};

use crate::{
    boundary::{self, guard, required, text, with_session},
    failure::Failure,
    session::Session,
    types::{Client, Frame, Options, Status},
};

/// Why the last function that failed on this thread did. It is valid until another one fails there.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_last_error() -> *const c_char {
    boundary::last_error()
}

/// Sets the last error, for code that stands on this library, such as that of typed messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_set_last_error(message: *const c_char) {
    guard(|| {
        Err(Failure::new(Status::Internal, unsafe {
            text(message, "message")
        }?))
    });
}

/// Makes a client, which has no connection yet. `version` is EVERSHARD_VERSION. `urls` is a server's
/// http:// or https:// URL, or several joined by commas; the first request checks it. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_create(
    version: *const c_char,
    urls: *const c_char,
    options: Option<&Options>,
    client: Option<&mut MaybeUninit<Client>>,
) -> Status {
    guard(|| {
        // First, since another version may mean something else by the other parameters.
        let (wanted, own) = (
            unsafe { text(version, "version") }?,
            env!("CARGO_PKG_VERSION"),
        );
        if wanted != own {
            let message = format!(
                "the library evershard_c is version {own}, but this program was built for {wanted}; \
                 build the library again from the folder that `sdk` wrote"
            );
            return Err(Failure::new(Status::WrongVersion, message));
        }
        let client = required(client, "client")?.write(0);
        let urls = unsafe { text(urls, "urls") }?;
        *client = boundary::register(Session::new(urls, options.copied().unwrap_or_default()));
        Ok(())
    })
}

/// Hangs up and frees a client. Its character stays for the grace period unless it has logged out.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_free(client: Client) -> Status {
    guard(|| boundary::unregister(client))
}

/// Takes what has happened since the last poll, and where everything is now.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_poll(client: Client, frame: Option<&mut MaybeUninit<Frame>>) -> Status {
    // Empty even on failure, for a loop that does not look at the status.
    let frame = frame.map(|frame| frame.write(Frame::default()));
    with_session(client, |session| {
        let frame = required(frame, "frame")?;
        *frame = session.poll();
        Ok(())
    })
}

/// Ends a request as EVERSHARD_STATUS_CANCELLED. What was sent to the server may still take effect.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_cancel(client: Client, request: u64) -> Status {
    with_session(client, |session| session.requests.cancel(request))
}

//! What every function of the interface goes through: handles, pointers, errors and panics.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    ffi::{CStr, CString, c_char},
    mem::MaybeUninit,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;

use crate::{
    failure::{Failure, Result},
    session::Session,
    types::{Client, Status},
};

static SESSIONS: Mutex<BTreeMap<Client, Arc<Mutex<Session>>>> = Mutex::new(BTreeMap::new());
static NEXT_HANDLE: AtomicU64 = AtomicU64::new(1);

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs a function's body. Its failure or panic becomes a status and the thread's last error.
pub fn guard(body: impl FnOnce() -> Result) -> Status {
    let result = catch_unwind(AssertUnwindSafe(body));
    let Err(failure) = result.unwrap_or_else(|panic| Err(Failure::of_panic(panic))) else {
        return Status::Ok;
    };
    let message = CString::new(failure.message.replace('\0', " ")).unwrap_or_default();
    // A destructor may call the library after the thread's storage is gone.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    failure.status
}

pub fn last_error() -> *const c_char {
    (LAST_ERROR.try_with(|last| last.borrow().as_ptr())).unwrap_or(c"".as_ptr())
}

pub fn register(session: Session) -> Client {
    let handle = NEXT_HANDLE.fetch_add(1, Ordering::Relaxed);
    (SESSIONS.lock()).insert(handle, Arc::new(Mutex::new(session)));
    handle
}

/// A session that is in use ends when that use does.
pub fn unregister(handle: Client) -> Result {
    let session = SESSIONS.lock().remove(&handle);
    session.map(drop).ok_or_else(|| bad_handle(handle))
}

/// As [`guard`], with the session of a handle.
pub fn with_session(handle: Client, body: impl FnOnce(&mut Session) -> Result) -> Status {
    guard(|| {
        let session = SESSIONS.lock().get(&handle).cloned();
        let session = session.ok_or_else(|| bad_handle(handle))?;
        let busy = "the client is in use, by another thread or by the call that is calling back";
        let mut session = (session.try_lock()).ok_or_else(|| Failure::new(Status::Busy, busy))?;
        body(&mut session)
    })
}

fn bad_handle(handle: Client) -> Failure {
    let message = format!("the client {handle} has been freed, or was never created");
    Failure::new(Status::BadHandle, message)
}

/// As [`with_session`], for a body that returns the number of the request that it has started.
pub fn start(
    handle: Client,
    request: Option<&mut MaybeUninit<u64>>,
    body: impl FnOnce(&mut Session) -> Result<u64>,
) -> Status {
    with_session(handle, |session| {
        let number = body(session)?;
        if let Some(request) = request {
            request.write(number);
        }
        Ok(())
    })
}

pub fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Failure::new(Status::BadArgument, format!("`{name}` is NULL")))
}

pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    required(unsafe { optional_text(pointer, name) }?, name)
}

pub unsafe fn optional_text<'a>(pointer: *const c_char, name: &str) -> Result<Option<&'a str>> {
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str());
    let invalid = |_| Failure::new(Status::BadArgument, format!("`{name}` is not UTF-8"));
    text.transpose().map_err(invalid)
}

pub unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    required((!pointer.is_null()).then_some(()), name)?;
    // A length of -1 is a common mistake.
    if count > isize::MAX.unsigned_abs() / size_of::<T>() {
        let message = format!("`{name}` cannot have a length of {count}");
        return Err(Failure::new(Status::BadArgument, message));
    }
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_status_with_its_message() {
        assert_eq!(guard(|| panic!("index {} is out", 7)), Status::Internal);
        let message = unsafe { text(last_error(), "error") }.unwrap();
        assert_eq!(message, "a bug in the library: index 7 is out");
    }

    #[test]
    fn a_client_that_is_in_use_is_busy_and_may_be_freed() {
        let handle = register(Session::new("http://127.0.0.1:1", Default::default()));
        let outer = with_session(handle, |_| {
            assert_eq!(with_session(handle, |_| Ok(())), Status::Busy);
            unregister(handle)
        });
        let after = with_session(handle, |_| Ok(()));
        assert_eq!((outer, after), (Status::Ok, Status::BadHandle));
    }
}

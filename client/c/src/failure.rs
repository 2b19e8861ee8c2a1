//! The client's errors, as C is told them.

use std::{any::Any, fmt::Display};

use evershard_client::{CallRefused, Closed, EnterError, LogOutError, LoginError};

use crate::types::Status;

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub reason: i32,
    pub message: String,
}

impl Failure {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self {
            status,
            reason: 0,
            message: message.to_string(),
        }
    }

    pub fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        let message = format!("a bug in the library: {}", text.unwrap_or("it panicked"));
        Self::new(Status::Internal, message)
    }

    fn because(self, reason: i32) -> Self {
        Self { reason, ..self }
    }
}

impl From<Closed> for Failure {
    fn from(closed: Closed) -> Self {
        Self::new(Status::Closed, &closed).because(closed.reason.into())
    }
}

impl From<CallRefused> for Failure {
    fn from(refused: CallRefused) -> Self {
        Self::new(Status::Refused, refused)
    }
}

impl From<LoginError> for Failure {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::Closed(closed) => closed.into(),
            LoginError::Refused { reason, message } => {
                Self::new(Status::Refused, message).because(reason.into())
            }
            LoginError::TooLarge(_) => Self::new(Status::BadArgument, error),
            _ => Self::new(Status::Unreachable, error),
        }
    }
}

impl From<EnterError> for Failure {
    fn from(error: EnterError) -> Self {
        match error {
            EnterError::Closed(closed) => closed.into(),
            EnterError::Superseded => Self::new(Status::Cancelled, error),
            _ => Self::new(Status::Refused, error),
        }
    }
}

impl From<LogOutError> for Failure {
    fn from(error: LogOutError) -> Self {
        match error {
            LogOutError::Closed(closed) => closed.into(),
            LogOutError::Vetoed(_) => Self::new(Status::Refused, error),
        }
    }
}

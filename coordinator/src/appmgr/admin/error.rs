use axum::{
    Json,
    http::{HeaderValue, StatusCode, header::WWW_AUTHENTICATE},
    response::{IntoResponse, Response},
};
use evershard_cluster::{calls::CallError, directory::DirectoryError};
use serde::Serialize;
use utoipa::ToSchema;

use self::ApiError::*;
use crate::appmgr::{eviction::EvictError, migration::MigrateError, plugins::PluginError};

/// Why a request failed. Each is answered with its status and an [`ErrorBody`].
pub enum ApiError {
    BadRequest(String),
    WrongToken(&'static str),
    Forbidden(&'static str),
    NotFound(String),
    WrongMethod(&'static str),
    Conflict(String),
    TooLarge(String),
    BadGateway(String),
    Unavailable(String),
}

#[derive(Serialize, ToSchema)]
pub struct ErrorBody {
    /// The cause, for people.
    error: String,
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let (status, error) = match self {
            BadRequest(why) => (StatusCode::BAD_REQUEST, why),
            WrongToken(why) => (StatusCode::UNAUTHORIZED, why.into()),
            Forbidden(why) => (StatusCode::FORBIDDEN, why.into()),
            NotFound(why) => (StatusCode::NOT_FOUND, why),
            WrongMethod(why) => (StatusCode::METHOD_NOT_ALLOWED, why.into()),
            Conflict(why) => (StatusCode::CONFLICT, why),
            TooLarge(why) => (StatusCode::PAYLOAD_TOO_LARGE, why),
            BadGateway(why) => (StatusCode::BAD_GATEWAY, why),
            Unavailable(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
        };
        let mut response = (status, Json(ErrorBody { error })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(WWW_AUTHENTICATE, scheme);
        }
        response
    }
}

impl From<PluginError> for ApiError {
    fn from(error: PluginError) -> Self {
        let why = error.to_string();
        match error {
            PluginError::BadName | PluginError::ActorScope(_) => BadRequest(why),
            PluginError::TooLarge(..) => TooLarge(why),
            PluginError::NoSuchMap(_)
            | PluginError::NoSuchWorld(_)
            | PluginError::OtherMap(..)
            | PluginError::NoSuchVersion(..) => NotFound(why),
            PluginError::Refused { .. } | PluginError::Unused(_) => Conflict(why),
            PluginError::NotApplied(_) => BadGateway(why),
            PluginError::NoSpace | PluginError::Call(_) => Unavailable(why),
        }
    }
}

impl From<MigrateError> for ApiError {
    fn from(error: MigrateError) -> Self {
        let why = error.to_string();
        match error {
            MigrateError::NoSuchWorld(_) | MigrateError::NoSuchSpace(_) => NotFound(why),
            MigrateError::Mismatch(..) => Conflict(why),
            MigrateError::NotMoved(_) => BadGateway(why),
            MigrateError::Place(_) | MigrateError::Call(_) => Unavailable(why),
        }
    }
}

impl From<EvictError> for ApiError {
    fn from(error: EvictError) -> Self {
        let why = error.to_string();
        match error {
            EvictError::StillHeld | EvictError::UnknownAnswer => BadGateway(why),
            EvictError::Call(_) => Unavailable(why),
        }
    }
}

impl From<CallError> for ApiError {
    fn from(error: CallError) -> Self {
        Unavailable(error.to_string())
    }
}

impl From<DirectoryError> for ApiError {
    fn from(error: DirectoryError) -> Self {
        Unavailable(error.to_string())
    }
}

use axum::{
    Json,
    extract::rejection::{PathRejection, QueryRejection},
    http::{HeaderValue, StatusCode, header::WWW_AUTHENTICATE},
    response::{IntoResponse, Response},
};
use evershard_cluster::{calls::CallError, directory::DirectoryError};
use serde_json::json;

use crate::appmgr::{migration::MigrateError, plugins::PluginError};

/// A status and `{"error": message}`.
pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        let message = message.to_string();
        Self { status, message }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({ "error": self.message }))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(WWW_AUTHENTICATE, scheme);
        }
        response
    }
}

impl From<PluginError> for ApiError {
    fn from(error: PluginError) -> Self {
        let status = match error {
            PluginError::BadName => StatusCode::BAD_REQUEST,
            PluginError::ScriptTooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            PluginError::NoSuchMap(_)
            | PluginError::NoSuchWorld(_)
            | PluginError::OtherMap(..)
            | PluginError::NoSuchVersion(..) => StatusCode::NOT_FOUND,
            PluginError::Refused { .. } => StatusCode::CONFLICT,
            PluginError::NotApplied(_) => StatusCode::BAD_GATEWAY,
            PluginError::NoSpace | PluginError::Call(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl From<MigrateError> for ApiError {
    fn from(error: MigrateError) -> Self {
        let status = match error {
            MigrateError::NoSuchWorld(_) | MigrateError::NoSuchSpace(_) => StatusCode::NOT_FOUND,
            MigrateError::Unfit(..) => StatusCode::CONFLICT,
            MigrateError::NotMoved(_) => StatusCode::BAD_GATEWAY,
            MigrateError::Place(_) | MigrateError::Call(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl From<CallError> for ApiError {
    fn from(error: CallError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<DirectoryError> for ApiError {
    fn from(error: DirectoryError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<PathRejection> for ApiError {
    fn from(rejection: PathRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

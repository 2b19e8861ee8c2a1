//! What a route's function takes and returns. Each file of routes imports all of this.
//!
//! `Path`, `Query` and `Body` are axum's extractors with their refusals as [`ApiError`]s.

use std::{convert::Infallible, ops::Deref, sync::Arc};

pub use axum::Json;
use axum::{
    body::{Bytes, to_bytes},
    extract::{self, FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use evershard_protocol::{ids::WorldId, proto::store::WorldRow};
use serde::de::DeserializeOwned;
pub use serde::{Deserialize, Serialize};
pub use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
pub use utoipa_axum::routes;

pub use super::error::ApiError::{self, *};
use crate::appmgr::{placement::Placement, plugins::Plugins};

pub const MAX_BODY_BYTES: usize = 16 << 10;
const MAX_IDENTIFIER_BYTES: usize = 64;

pub type Routes = OpenApiRouter<Admin>;
pub type Rows<Row> = Result<Json<Vec<Row>>, ApiError>;

pub fn rows<Row>(rows: impl IntoIterator<Item = Row>) -> Rows<Row> {
    Ok(Json(rows.into_iter().collect()))
}

/// appmgr, as routes see it.
#[derive(Clone)]
pub struct Admin {
    pub placement: Arc<Placement>,
    pub plugins: Arc<Plugins>,
}

impl Deref for Admin {
    type Target = Arc<Placement>;

    fn deref(&self) -> &Arc<Placement> {
        &self.placement
    }
}

impl Admin {
    /// The address of a space, for a question that any can answer.
    pub async fn any_space(&self) -> Result<String, ApiError> {
        let space = self.spaces.any_address(None).await;
        space.ok_or_else(|| Unavailable("no space is running".into()))
    }

    /// The row of the open world that a path names.
    pub async fn open_world(&self, path: &WorldPath) -> Result<WorldRow, ApiError> {
        let world = WorldId(parse_id("a world", &path.id)?);
        let row = self.row(world).await?;
        row.ok_or_else(|| NotFound(format!("there is no open world {world}")))
    }
}

impl FromRequestParts<Admin> for Admin {
    type Rejection = Infallible;

    async fn from_request_parts(_: &mut Parts, admin: &Admin) -> Result<Self, Infallible> {
        Ok(admin.clone())
    }
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Admin> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Admin) -> Result<Self, ApiError> {
        let path = extract::Path::from_request_parts(parts, &()).await;
        Ok(Self(path.map_err(|it| BadRequest(it.body_text()))?.0))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Admin> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Admin) -> Result<Self, ApiError> {
        let query = extract::Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|it| BadRequest(it.body_text()))?.0))
    }
}

/// A small JSON body, whatever content type it claims.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Admin> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &Admin) -> Result<Self, ApiError> {
        let why = format!("the body is cut short, or longer than {MAX_BODY_BYTES} bytes");
        let body = to_bytes(request.into_body(), MAX_BODY_BYTES).await;
        parse_body(&body.map_err(|_| TooLarge(why))?).map(Self)
    }
}

pub fn parse_body<T: DeserializeOwned>(body: &Bytes) -> Result<T, ApiError> {
    let parsed = serde_json::from_slice(body);
    parsed.map_err(|error| BadRequest(format!("the body is not valid: {error}")))
}

#[derive(Deserialize, IntoParams)]
pub struct WorldPath {
    /// A world's id.
    pub id: String,
}

/// Ids and epochs are from 1, and fit in 63 bits.
pub fn parse_id(kind: &str, text: &str) -> Result<u64, ApiError> {
    let id = text.parse().ok().filter(|id| (1..1 << 63).contains(id));
    id.ok_or_else(|| BadRequest(format!("{text:?} is not {kind} id")))
}

/// Answers give ids as strings, because JavaScript rounds large numbers. 0 stands for none.
pub fn optional_id(id: u64) -> Option<String> {
    (id != 0).then(|| id.to_string())
}

pub fn optional_text(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

pub fn check_text(what: &str, text: &str, max_bytes: usize) -> Result<(), ApiError> {
    if text.len() > max_bytes || text.contains(char::is_control) {
        let why = format!("{what} is one line of at most {max_bytes} bytes");
        return Err(BadRequest(why));
    }
    Ok(())
}

/// For the name of a role or an operator. It has one spelling, and is safe in a path.
pub fn check_identifier(what: &str, text: &str) -> Result<(), ApiError> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_allowed = |c: char| is_plain(c) || "_-.@".contains(c);
    if text.len() > MAX_IDENTIFIER_BYTES
        || !text.starts_with(is_plain)
        || !text.chars().all(is_allowed)
    {
        return Err(BadRequest(format!(
            "{what} is a lower-case letter or a digit, and then those or `_`, `-`, `.` and `@`, \
             up to {MAX_IDENTIFIER_BYTES} in all"
        )));
    }
    Ok(())
}

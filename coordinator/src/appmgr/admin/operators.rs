//! The routes that give operators tokens of their own, and take them away.

use axum::Extension;
use base64::prelude::*;
use evershard_protocol::{
    accounts::secret_hash,
    proto::operators::{AddOperator, ListOperators, Operator, RemoveOperator},
};

use super::{
    access::{ADMIN, TOKEN_PREFIX},
    handler::*,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_own_operator))
        .routes(routes!(list_operators, add_operator))
        .routes(routes!(remove_operator))
}

#[derive(Serialize, ToSchema)]
struct OperatorRow {
    name: String,
    read_only: bool,
    /// In milliseconds of Unix time. Null for `admin`, whose token is a setting.
    added_at: Option<u64>,
}

impl From<Operator> for OperatorRow {
    fn from(operator: Operator) -> Self {
        Self {
            added_at: (operator.name != ADMIN).then_some(operator.added_at),
            name: operator.name,
            read_only: operator.read_only,
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOperator {
    /// Up to 64 lower-case letters, digits, `_`, `-`, `.` and `@`.
    name: String,
    /// Whether the token may only look.
    read_only: bool,
}

#[derive(Serialize, ToSchema)]
struct AddedOperator {
    #[serde(flatten)]
    operator: OperatorRow,
    /// A secret, which is shown only here.
    token: String,
}

/// Shows whose token this request has.
#[utoipa::path(get, path = "/operator", responses((status = OK, body = [OperatorRow])))]
async fn get_own_operator(Extension(operator): Extension<Operator>) -> Rows<OperatorRow> {
    rows([operator.into()])
}

/// Lists the named operators.
#[utoipa::path(get, path = "/operators", responses((status = OK, body = [OperatorRow])))]
async fn list_operators(admin: Admin) -> Rows<OperatorRow> {
    let all = admin.caller.call(&ListOperators::default()).await?;
    rows(all.operators.into_iter().map(Into::into))
}

/// Makes an operator's token. The store keeps only its hash.
#[utoipa::path(post, path = "/operators", request_body = NewOperator,
    responses((status = OK, body = [AddedOperator])))]
async fn add_operator(admin: Admin, Body(new): Body<NewOperator>) -> Rows<AddedOperator> {
    let NewOperator { name, read_only } = new;
    check_identifier("an operator's name", &name)?;
    if name == ADMIN {
        return Err(Conflict(format!(
            "{ADMIN:?} is the operator of --admin-token"
        )));
    }
    let taken = format!("there is an operator {name:?}; for a new token, remove it first");
    let secret = BASE64_URL_SAFE_NO_PAD.encode(admin.node.random.bytes::<30>());
    let token = format!("{TOKEN_PREFIX}{secret}");
    let request = AddOperator {
        operator: Some(Operator {
            name,
            read_only,
            added_at: 0,
        }),
        token_hash: secret_hash(token.as_bytes()),
    };
    let added = admin.caller.call(&request).await?.operators.pop();
    let operator = added.ok_or(Conflict(taken))?.into();
    rows([AddedOperator { operator, token }])
}

/// Removes an operator, whose token stops working at once.
#[utoipa::path(delete, path = "/operators/{name}", params(("name" = String, Path)),
    responses((status = OK, body = [OperatorRow])))]
async fn remove_operator(admin: Admin, Path(name): Path<String>) -> Rows<OperatorRow> {
    let missing = format!("there is no named operator {name:?}");
    let mut removed = admin.caller.call(&RemoveOperator { name }).await?;
    rows([removed.operators.pop().ok_or(NotFound(missing))?.into()])
}

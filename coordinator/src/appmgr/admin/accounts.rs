//! The routes that show, export and erase an account, reset its password and change its roles.

use std::time::Duration;

use evershard_protocol::{
    accounts::{new_reset_code, reset_code_hash},
    proto::{
        accounts::{FindErasure, PutResetCode, SetRole},
        store::character_changed::Result as Changed,
    },
};

use super::{
    handler::*,
    players::{NameKind, Named, find_account},
};
use crate::appmgr::stored::{
    account_row,
    rows::{AccountExport, AccountRow},
};

const RESET_CODE_LIFETIME: Duration = Duration::from_secs(60 * 60);
const MAX_ROLES: u32 = 32;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_account))
        .routes(routes!(export_account))
        .routes(routes!(erase_account))
        .routes(routes!(reset_password))
        .routes(routes!(set_role))
}

#[derive(Serialize, ToSchema)]
struct Erasure {
    account: String,
    /// An earlier request had erased it.
    repeated: bool,
}

#[derive(Serialize, ToSchema)]
struct ResetCode {
    account: String,
    /// The account's.
    name: String,
    /// A secret, which is shown only here.
    code: String,
    expires_in_seconds: u64,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RoleChange {
    /// A character's or an account's.
    name: String,
    kind: Option<NameKind>,
    /// Up to 64 lower-case letters, digits, `_`, `-`, `.` and `@`.
    role: String,
    /// Whether the account is to have it.
    enabled: bool,
}

/// Shows an account, its roles and the names of its characters.
#[utoipa::path(get, path = "/account", params(Named), responses((status = OK, body = [AccountRow])))]
async fn get_account(admin: Admin, Query(named): Query<Named>) -> Rows<AccountRow> {
    describe(&admin, find_account(&admin, &named).await?).await
}

/// Gives all that is stored of an account.
#[utoipa::path(get, path = "/account/export", params(Named),
    responses((status = OK, body = [AccountExport])))]
async fn export_account(admin: Admin, Query(named): Query<Named>) -> Rows<AccountExport> {
    let account = find_account(&admin, &named).await?;
    rows([admin.export(account).await?.ok_or_else(gone)?])
}

/// Deletes an account and all that is its own. Repeat it until it is answered.
#[utoipa::path(post, path = "/account/erase", request_body = Named,
    responses((status = OK, body = [Erasure])))]
async fn erase_account(admin: Admin, Body(named): Body<Named>) -> Rows<Erasure> {
    let account = match find_account(&admin, &named).await {
        Err(NotFound(why)) => {
            let erased = admin.caller.call(&FindErasure { key: named.key() }).await?;
            Some(erased.account)
                .filter(|&id| id != 0)
                .ok_or(NotFound(why))?
        }
        found => found?,
    };
    rows([Erasure {
        account: account.to_string(),
        repeated: !admin.erase(account).await?,
    }])
}

/// Makes a code with which the player sets a new password, once. It replaces any earlier code.
#[utoipa::path(post, path = "/account/reset", request_body = Named,
    responses((status = OK, body = [ResetCode])))]
async fn reset_password(admin: Admin, Body(named): Body<Named>) -> Rows<ResetCode> {
    let code = new_reset_code(&admin.node.random);
    let request = PutResetCode {
        account: find_account(&admin, &named).await?,
        code_hash: reset_code_hash(&code),
        lifetime_ms: RESET_CODE_LIFETIME.as_millis() as u64,
    };
    let why = "that account has no password here: it is a guest's, or the studio signs it in";
    let account = admin.caller.call(&request).await?.account;
    let account = account.ok_or_else(|| Conflict(why.into()))?;
    rows([ResetCode {
        account: account.id.to_string(),
        name: account.name,
        code,
        expires_in_seconds: RESET_CODE_LIFETIME.as_secs(),
    }])
}

/// Gives an account a role or takes one away, and has it log in again.
#[utoipa::path(post, path = "/account/role", request_body = RoleChange,
    responses((status = OK, body = [AccountRow])))]
async fn set_role(admin: Admin, Body(change): Body<RoleChange>) -> Rows<AccountRow> {
    let RoleChange {
        name,
        kind,
        role,
        enabled,
    } = change;
    check_identifier("a role", &role)?;
    let account = find_account(&admin, &Named { name, kind }).await?;
    let request = SetRole {
        account,
        role,
        enabled,
        limit: MAX_ROLES,
    };
    if admin.caller.call(&request).await?.result() == Changed::TooMany {
        return Err(Conflict(format!(
            "an account can have {MAX_ROLES} roles at most"
        )));
    }
    // A world reads the roles as a character enters.
    let reason = "the account's roles have changed; log in again";
    admin.evict(account, reason).await?;
    describe(&admin, account).await
}

async fn describe(admin: &Admin, account: u64) -> Rows<AccountRow> {
    let stored = admin.read_stored(account, None).await?;
    rows([account_row(&stored.ok_or_else(gone)?)])
}

fn gone() -> ApiError {
    NotFound("the account has just been erased".into())
}

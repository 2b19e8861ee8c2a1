//! Changes to how an account is signed in to.

use std::time::Duration;

use evershard_protocol::{
    ids::AccountId,
    proto::{
        accounts::{set_password::Proof, *},
        store::AccountFound,
    },
};

use super::names::Skeletons;
use crate::{Result, Tables, records::*};

pub async fn set_password(
    tx: &mut dyn Tables,
    request: SetPassword,
    now: Duration,
) -> Result<PasswordSet> {
    let Some(mut account) = proven(tx, request.proof, now).await? else {
        return Ok(PasswordSet::default());
    };
    account.password_hash = request.password_hash;
    account.password_version += 1;
    account.reset_code = None;
    tx.update_account(&account).await?;

    // A login that has entered has ended all earlier ones.
    let (mut logins, kept, mut ended_login) = (account.logins, request.keep_login, 0);
    if (logins.issued, logins.entered) != (kept, kept) {
        logins.end();
        ended_login = logins.entered;
        tx.update_logins(&[(account.id, logins)]).await?;
    }
    Ok(PasswordSet {
        account: Some(account.into()),
        ended_login,
    })
}

/// Locks the account, if the proof still holds once it is locked.
async fn proven(
    tx: &mut dyn Tables,
    proof: Option<Proof>,
    now: Duration,
) -> Result<Option<AccountRecord>> {
    Ok(match proof {
        Some(Proof::Checked(checked)) => (tx.locked_account(AccountId(checked.id)).await?)
            .filter(|account| account.password_version == checked.password_version),
        Some(Proof::ResetCodeHash(hash)) => {
            let Some(found) = tx.account(AccountFilter::WithResetCode(&hash)).await? else {
                return Ok(None);
            };
            let now = now.as_millis() as u64;
            let is_good = |code: &ResetCode| code.hash == hash && now < code.expires_at;
            let account = tx.locked_account(found.id).await?;
            account.filter(|account| account.reset_code.as_ref().is_some_and(is_good))
        }
        None => None,
    })
}

pub async fn put_reset_code(
    tx: &mut dyn Tables,
    request: PutResetCode,
    now: Duration,
) -> Result<AccountFound> {
    let account = tx.locked_account(AccountId(request.account)).await?;
    let Some(mut account) = account.filter(|it| !it.password_hash.is_empty()) else {
        return Ok(AccountFound::default());
    };
    account.reset_code = Some(ResetCode {
        hash: request.code_hash,
        expires_at: now.as_millis() as u64 + request.lifetime_ms,
    });
    save(tx, account).await
}

pub async fn convert_guest(tx: &mut dyn Tables, request: ConvertGuest) -> Result<AccountFound> {
    let guest = tx.locked_account(AccountId(request.account)).await?;
    let (Some(mut account), Some(to)) = (guest.filter(AccountRecord::is_guest), request.to) else {
        return Ok(AccountFound::default());
    };
    if tx.account(AccountFilter::WithKey(&to.key)).await?.is_some() {
        return Ok(AccountFound::default());
    }
    if !to.password_hash.is_empty() {
        let skeletons = Skeletons::of_account(&to.name);
        if skeletons.are_taken(tx).await? {
            return Ok(AccountFound::default());
        }
        skeletons.take(tx, NameOwner::Account(account.id)).await?;
    }
    (account.key, account.name, account.password_hash) = (to.key, to.name, to.password_hash);
    save(tx, account).await
}

async fn save(tx: &mut dyn Tables, account: AccountRecord) -> Result<AccountFound> {
    tx.update_account(&account).await?;
    let account = Some(account.into());
    Ok(AccountFound { account })
}

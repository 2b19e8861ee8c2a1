//! New passwords, and guests who become accounts.

use std::{sync::Arc, time::Duration};

use evershard_cluster::{calls::Caller, node::Node};
use evershard_protocol::{
    accounts::reset_code_hash,
    proto::{
        accounts::{ConvertGuest, Disconnect, SetPassword, set_password::Proof},
        login::{ChangePassword, Refusal, Refused, ResetPassword, UpgradeGuest, upgrade_guest::To},
        store::{Account, CreateAccount},
    },
};
use evershard_transport::Source;
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use super::{
    accounts::{Accounts, check_with, parse},
    passwords::Password,
    refusal::{refuse, refused, try_again},
};

/// How long the answer to a new password waits for the account's other login to leave its world.
const DISCONNECT_WAIT: Duration = Duration::from_secs(5);
const DISCONNECT_ATTEMPTS: u32 = 60;
const DISCONNECT_PAUSE: Duration = Duration::from_secs(5);

pub struct CredentialChanges {
    pub node: Node,
    pub appmgr: Caller,
    pub accounts: Arc<Accounts>,
}

impl CredentialChanges {
    pub async fn change_password(
        &self,
        from: Option<Source>,
        account: Account,
        request: ChangePassword,
    ) -> Result<Account, Refused> {
        if account.password_hash.is_empty() || self.accounts.service.is_some() {
            return Err(refused(Refusal::NoPassword));
        }
        let (current, new) = (
            Password::parse(&request.current)?,
            Password::parse(&request.password)?,
        );
        self.accounts.sign_ins.take(from, "")?;
        self.accounts.verify(from, &account, current).await?;
        let changed = self.set_password(Proof::Checked(account), new, request.keep_login);
        changed.await?.ok_or_else(|| refused(Refusal::SignedOut))
    }

    pub async fn reset_password(
        &self,
        from: Option<Source>,
        request: ResetPassword,
    ) -> Result<Account, Refused> {
        if self.accounts.service.is_some() {
            return Err(refused(Refusal::NoPassword));
        }
        let new = Password::parse(&request.password)?;
        self.accounts.sign_ins.take(from, "")?;
        let proof = Proof::ResetCodeHash(reset_code_hash(&request.code));
        let changed = self.set_password(proof, new, 0).await?;
        changed.ok_or_else(|| refused(Refusal::BadResetCode))
    }

    /// `None` if the proof does not hold.
    async fn set_password(
        &self,
        proof: Proof,
        password: Password,
        keep_login: u64,
    ) -> Result<Option<Account>, Refused> {
        let request = SetPassword {
            proof: Some(proof),
            password_hash: (self.accounts.hasher.hash(password).await).map_err(try_again)?,
            keep_login,
        };
        let (store, appmgr) = (self.accounts.store.clone(), self.appmgr.clone());
        let ((answer, answered), (done, is_done)) = (oneshot::channel(), oneshot::channel::<()>());
        // In a task of its own, so that the other login ends even if this client hangs up.
        self.node.spawn(async move {
            let set = store.call(&request).await;
            let ended = (set.as_ref().ok())
                .and_then(|set| Some((set.account.as_ref()?.id, set.ended_login)));
            let _ = answer.send(set);
            if let Some((account, login)) = ended {
                info!(account, "an account has a new password");
                disconnect(&appmgr, account, login).await;
            }
            drop(done);
        });
        let set = answered.await.map_err(try_again)?.map_err(try_again)?;
        let _ = timeout(DISCONNECT_WAIT, is_done).await;
        Ok(set.account)
    }

    pub async fn upgrade(
        &self,
        from: Option<Source>,
        account: Account,
        request: UpgradeGuest,
    ) -> Result<Account, Refused> {
        self.accounts.sign_ins.take(from, "")?;
        let (mut to, password) = self.wanted(from, request).await?;
        if !account.guest {
            // A repeat succeeds.
            let named = self.accounts.find(to.key).await?;
            if named.is_none_or(|named| named.id != account.id) {
                return Err(refused(Refusal::NotAGuest));
            }
            if let Some(password) = password {
                self.accounts.verify(from, &account, password).await?;
            }
            return Ok(account);
        }
        if let Some(password) = password {
            to.password_hash = (self.accounts.hasher.hash(password).await).map_err(try_again)?;
        }
        let (account, to) = (account.id, Some(to));
        let converted = self
            .accounts
            .store
            .call(&ConvertGuest { account, to })
            .await;
        (converted.map_err(try_again)?.account).ok_or_else(|| refused(Refusal::AccountTaken))
    }

    /// What a guest is to become, and its password if that is kept here.
    async fn wanted(
        &self,
        from: Option<Source>,
        request: UpgradeGuest,
    ) -> Result<(CreateAccount, Option<Password>), Refused> {
        let account = |key, name| CreateAccount {
            key,
            name,
            password_hash: String::new(),
        };
        match (request.to, &self.accounts.service) {
            (Some(To::Token(token)), _) => Ok((self.accounts.identify(&token).await?, None)),
            (Some(To::Credentials(typed)), None) => {
                let (name, password) = self.accounts.parse_new(&typed)?;
                Ok((account(name.key, name.shown), Some(password)))
            }
            (Some(To::Credentials(typed)), Some(service)) => {
                let (name, _) = parse(&typed)?;
                let attempt = check_with(&**service, &typed);
                let (key, formerly) =
                    (self.accounts.limit_failures(from, &name.key, attempt)).await?;
                // The guest would take the place of an account that has yet to be linked.
                if formerly.is_some() || self.accounts.find(name.key).await?.is_some() {
                    return Err(refused(Refusal::AccountTaken));
                }
                Ok((account(key, name.shown), None))
            }
            (None, _) => Err(refuse(
                Refusal::BadAccountName,
                "give a name and a password, or a token",
            )),
        }
    }
}

/// Has the world that holds the account let go of the logins up to `login`, if that is not 0.
async fn disconnect(appmgr: &Caller, account: u64, login: u64) {
    let request = Disconnect {
        account,
        login,
        reason: "the account has a new password".into(),
        by_player: true,
    };
    if login == 0 {
        return;
    }
    for _ in 0..DISCONNECT_ATTEMPTS {
        match appmgr.call(&request).await {
            Ok(_) => return,
            Err(cause) => warn!(account, %cause, "an ended login is still in its world"),
        }
        sleep(DISCONNECT_PAUSE).await;
    }
}

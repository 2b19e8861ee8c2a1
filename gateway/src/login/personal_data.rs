//! A player's own requests for all of their data, and for its erasure. appmgr does the work.

use std::sync::Arc;

use evershard_cluster::calls::Caller;
use evershard_protocol::proto::{
    accounts::{EraseAccount, ExportAccount},
    login::{Erase, Exported, Refusal, Refused},
    store::Account,
};
use evershard_transport::{MAX_FRAME_TO_CLIENT, Source};

use super::{
    accounts::Accounts,
    address_limit::HourlyLimit,
    passwords::Password,
    refusal::{refuse, try_again},
};
use crate::metrics::PortMetrics;

/// An export costs far more than any other request.
const EXPORTS_PER_ADDRESS: u32 = 60;
/// For the fields of a reply that are round the export.
const REPLY_OVERHEAD: usize = 16;

pub struct PersonalData {
    appmgr: Caller,
    accounts: Arc<Accounts>,
    exports: HourlyLimit,
}

impl PersonalData {
    pub fn new(appmgr: Caller, accounts: Arc<Accounts>, metrics: Arc<PortMetrics>) -> Self {
        Self {
            appmgr,
            accounts,
            exports: HourlyLimit::new(EXPORTS_PER_ADDRESS, "exports", "exports", metrics),
        }
    }

    pub async fn export(&self, from: Option<Source>, account: u64) -> Result<Exported, Refused> {
        self.exports.take(from, "")?;
        let exported = self.appmgr.call(&ExportAccount { account }).await;
        let json = exported.map_err(try_again)?.json;
        if json.len() + REPLY_OVERHEAD > MAX_FRAME_TO_CLIENT {
            let message = "the account has too much data to send; ask the game's support for it";
            return Err(refuse(Refusal::ExportTooLarge, message));
        }
        Ok(Exported { json })
    }

    pub async fn erase(
        &self,
        from: Option<Source>,
        account: Account,
        request: Erase,
    ) -> Result<(), Refused> {
        if !account.password_hash.is_empty() && self.accounts.service.is_none() {
            let password = Password::parse(&request.password)?;
            self.accounts.verify(from, &account, password).await?;
        }
        let account = account.id;
        let erased = self.appmgr.call(&EraseAccount { account }).await;
        erased.map(drop).map_err(try_again)
    }
}

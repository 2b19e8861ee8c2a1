use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{accounts::PastGrant, store::*},
};

use super::rows::Rows;
use crate::{Result, tables::PersonalDataTables};

#[async_trait]
impl PersonalDataTables for Rows {
    async fn account_letters(&mut self, id: AccountId) -> Result<Vec<Letter>> {
        let kept = self.account_letters.range((id, 0)..=(id, u64::MAX));
        Ok(kept.map(|(_, letter)| letter.clone()).collect())
    }

    async fn grants_to(&mut self, id: AccountId) -> Result<Vec<PastGrant>> {
        let own = self.grants.values().filter(|(account, _)| *account == id);
        let mut grants: Vec<_> = own.map(|(_, past)| past.clone()).collect();
        grants.sort_by_key(|past| past.granted_at);
        Ok(grants)
    }

    async fn anonymise_grants(&mut self, id: AccountId) -> Result<()> {
        for (key, (_, mut past)) in self.grants.delete_where(|_, (account, _)| *account == id) {
            if let Some(grant) = &mut past.grant {
                (grant.recipient, grant.payload) = Default::default();
            }
            self.grants.set(key, Some((AccountId(0), past)));
        }
        Ok(())
    }

    async fn rename_correspondent(&mut self, id: CharacterId, name: &str) -> Result<()> {
        for (key, mut letter) in self.letters.delete_where(|_, it| it.correspondent == id.0) {
            letter.correspondent_name = name.into();
            self.letters.set(key, Some(letter));
        }
        for (key, mut letter) in (self.actor_letters).delete_where(|_, it| it.correspondent == id.0)
        {
            letter.correspondent_name = name.into();
            self.actor_letters.set(key, Some(letter));
        }
        let is_its = |it: &Letter| it.correspondent == id.0;
        for (key, mut dead) in
            (self.dead_letters).delete_where(|_, it| it.letter.iter().any(is_its))
        {
            dead.letter.get_or_insert_default().correspondent_name = name.into();
            self.dead_letters.set(key, Some(dead));
        }
        Ok(())
    }

    async fn put_erasure(&mut self, hashes: &[u64], id: AccountId, at: u64) -> Result<()> {
        for &hash in hashes {
            self.erasures.set(hash, Some((id, at)));
        }
        Ok(())
    }

    async fn erasure(&mut self, hash: u64) -> Result<Option<AccountId>> {
        Ok(self.erasures.get(&hash).map(|&(account, _)| account))
    }

    async fn delete_erasures(&mut self, before: u64, limit: usize) -> Result<usize> {
        Ok((self.erasures.delete_first(limit, |_, it| it.1 < before)).len())
    }
}

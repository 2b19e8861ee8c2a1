//! Resume tickets, which any game gateway of the cluster can check with no shared state.
//!
//! A ticket is the account, the character, the login number and the expiry in Unix
//! milliseconds, each 8 bytes and big-endian, and then their HMAC-SHA256.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use evershard_shared::{node::ClusterSecret, proto::node::Grant};
use ring::hmac;

const SIGNED_BYTES: usize = 32;

/// Why a ticket admits nobody.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TicketError {
    /// Its signature is wrong.
    #[error("the ticket is not one of this cluster's")]
    Forged,
    /// Its time is up.
    #[error("the ticket has expired")]
    Expired,
}

/// Writes and reads the tickets of one cluster.
pub struct Tickets(hmac::Key);

impl Tickets {
    /// For the cluster that has this secret.
    pub fn new(secret: &ClusterSecret) -> Self {
        Self(secret.key("ticket"))
    }

    /// A ticket that is good until `expiry`, counted from the Unix epoch.
    pub fn issue(&self, grant: Grant, expiry: Duration) -> Bytes {
        let mut ticket = Vec::new();
        for field in [
            grant.account,
            grant.character,
            grant.login,
            expiry.as_millis() as u64,
        ] {
            ticket.put_u64(field);
        }
        let tag = hmac::sign(&self.0, &ticket);
        ticket.put_slice(tag.as_ref());
        ticket.into()
    }

    /// What a ticket was issued for.
    pub fn verify(&self, ticket: &[u8], now: Duration) -> Result<Grant, TicketError> {
        let (mut signed, tag) = ticket
            .split_at_checked(SIGNED_BYTES)
            .ok_or(TicketError::Forged)?;
        hmac::verify(&self.0, signed, tag).map_err(|_| TicketError::Forged)?;
        let grant = Grant {
            account: signed.get_u64(),
            character: signed.get_u64(),
            login: signed.get_u64(),
        };
        let expiry = Duration::from_millis(signed.get_u64());
        (now < expiry).then_some(grant).ok_or(TicketError::Expired)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_unchanged_ticket_of_this_cluster_verifies() {
        let tickets = Tickets::new(&ClusterSecret::new(b"ours"));
        let (now, expiry) = (Duration::from_secs(9), Duration::from_secs(10));
        let grant = Grant {
            account: 1,
            character: 2,
            login: 3,
        };
        let ticket = tickets.issue(grant, expiry);
        assert_eq!(tickets.verify(&ticket, now), Ok(grant));
        assert_eq!(tickets.verify(&ticket, expiry), Err(TicketError::Expired));
        let theirs = Tickets::new(&ClusterSecret::new(b"theirs"));
        assert_eq!(theirs.verify(&ticket, now), Err(TicketError::Forged));
        for index in 0..ticket.len() {
            let mut changed = ticket.to_vec();
            changed[index] ^= 1;
            assert_eq!(tickets.verify(&changed, now), Err(TicketError::Forged));
            assert_eq!(
                tickets.verify(&ticket[..index], now),
                Err(TicketError::Forged)
            );
        }
    }
}

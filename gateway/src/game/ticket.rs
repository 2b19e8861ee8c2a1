//! Resume tickets, which any game gateway of the cluster can check with no shared state.
//!
//! A ticket is the account, the character, the login number, the expiry in milliseconds and the
//! store, each 8 bytes and big-endian, and then their HMAC-SHA256.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use evershard_cluster::node::ClusterSecret;
use evershard_protocol::{ids::StoreId, proto::node::Grant};
use ring::hmac;

const SIGNED_BYTES: usize = 40;

/// What a ticket says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticket {
    /// Whom it admits.
    pub grant: Grant,
    /// By the cluster's time.
    pub expiry: Duration,
    /// The store whose ids the grant has.
    pub store: Option<StoreId>,
}

/// Writes and reads the tickets of one cluster secret.
pub struct Tickets(hmac::Key);

impl Tickets {
    /// For the cluster that has this secret.
    pub fn new(secret: &ClusterSecret) -> Self {
        Self(secret.key("ticket"))
    }

    /// The bytes that a client keeps.
    pub fn sign(&self, ticket: Ticket) -> Bytes {
        let mut bytes = Vec::new();
        for field in [
            ticket.grant.account,
            ticket.grant.character,
            ticket.grant.login,
            ticket.expiry.as_millis() as u64,
            ticket.store.map_or(0, |store| store.0),
        ] {
            bytes.put_u64(field);
        }
        let tag = hmac::sign(&self.0, &bytes);
        bytes.put_slice(tag.as_ref());
        bytes.into()
    }

    /// What was signed, if the signature is right.
    pub fn verify(&self, bytes: &[u8]) -> Option<Ticket> {
        let (mut signed, tag) = bytes.split_at_checked(SIGNED_BYTES)?;
        hmac::verify(&self.0, signed, tag).ok()?;
        Some(Ticket {
            grant: Grant {
                account: signed.get_u64(),
                character: signed.get_u64(),
                login: signed.get_u64(),
            },
            expiry: Duration::from_millis(signed.get_u64()),
            store: StoreId::from_field(signed.get_u64()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_unchanged_ticket_of_this_cluster_verifies() {
        let tickets = Tickets::new(&ClusterSecret::new(b"ours"));
        let ticket = Ticket {
            grant: Grant {
                account: 1,
                character: 2,
                login: 3,
            },
            expiry: Duration::from_secs(10),
            store: Some(StoreId(4)),
        };
        let bytes = tickets.sign(ticket);
        assert_eq!(tickets.verify(&bytes), Some(ticket));
        let theirs = Tickets::new(&ClusterSecret::new(b"theirs"));
        assert_eq!(theirs.verify(&bytes), None);
        for index in 0..bytes.len() {
            let mut changed = bytes.to_vec();
            changed[index] ^= 1;
            assert_eq!(tickets.verify(&changed), None);
            assert_eq!(tickets.verify(&bytes[..index]), None);
        }
    }
}

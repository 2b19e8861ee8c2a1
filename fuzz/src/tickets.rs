//! A resume ticket, as a game gateway reads it.

use std::{sync::LazyLock, time::Duration};

use evershard_cluster::node::ClusterSecret;
use evershard_gateway::game::{Ticket, Tickets};
use evershard_protocol::{ids::StoreId, proto::node::Grant};

use crate::{Target, damage};

/// The input is a ticket. It is also signed anew, which takes its fields past the signature.
pub const TICKETS: Target = Target {
    check,
    seeds,
    damage: damage::bytes,
};

static CLUSTER: LazyLock<Tickets> = LazyLock::new(|| Tickets::new(&ClusterSecret::new(b"fuzz")));

fn check(input: &[u8]) -> bool {
    let verdict = CLUSTER.verify(input);
    let Some(fields) = input.as_chunks().0.first_chunk() else {
        assert_eq!(verdict, None);
        return false;
    };
    let ticket = ticket(fields.map(u64::from_be_bytes));
    let signed = CLUSTER.sign(ticket);
    assert_eq!(CLUSTER.verify(&signed), Some(ticket));
    assert_eq!(verdict, (signed == input).then_some(ticket));
    true
}

fn ticket([account, character, login, expiry, store]: [u64; 5]) -> Ticket {
    Ticket {
        grant: Grant {
            account,
            character,
            login,
        },
        expiry: Duration::from_millis(expiry),
        store: StoreId::from_field(store),
    }
}

fn seeds() -> Vec<Vec<u8>> {
    Vec::from([[1, 2, 3, 4, 5], [u64::MAX; 5]].map(|fields| CLUSTER.sign(ticket(fields)).into()))
}

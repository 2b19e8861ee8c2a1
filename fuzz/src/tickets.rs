//! A resume ticket, as a game gateway reads it.

use std::{sync::LazyLock, time::Duration};

use evershard_gateway::game::{TicketError, Tickets};
use evershard_shared::{node::ClusterSecret, proto::node::Grant};

use crate::{Target, damage};

/// The input is a ticket. It is also signed anew, which takes its fields past the signature.
pub const TICKETS: Target = Target {
    check,
    seeds,
    damage: damage::bytes,
};

const NOW: Duration = Duration::from_secs(1000);

static CLUSTER: LazyLock<Tickets> = LazyLock::new(|| Tickets::new(&ClusterSecret::new(b"fuzz")));

fn check(input: &[u8]) -> bool {
    let verdict = CLUSTER.verify(input, NOW);
    let Some(fields) = input.as_chunks().0.first_chunk() else {
        assert_eq!(verdict, Err(TicketError::Forged));
        return false;
    };
    let [account, character, login, expiry] = fields.map(u64::from_be_bytes);
    let (grant, expiry) = (
        Grant {
            account,
            character,
            login,
        },
        Duration::from_millis(expiry),
    );
    let signed = CLUSTER.issue(grant, expiry);
    let expected = (NOW < expiry).then_some(grant).ok_or(TicketError::Expired);
    assert_eq!(CLUSTER.verify(&signed, NOW), expected);
    match signed == input {
        true => assert_eq!(verdict, expected),
        false => assert_eq!(verdict, Err(TicketError::Forged)),
    }
    expected.is_ok()
}

fn seeds() -> Vec<Vec<u8>> {
    let grant = Grant {
        account: 1,
        character: 2,
        login: 3,
    };
    Vec::from([NOW, NOW * 2].map(|expiry| CLUSTER.issue(grant, expiry).into()))
}

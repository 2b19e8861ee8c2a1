//! A saved list of each character's latest payments. A durable RPC is lost with its connection, so
//! this is where a player finds out what became of one.

use evershard::prelude::*;

use super::protos::{Receipt, Receipts, receipt::Kind};

const RECEIPTS_KEPT: usize = 10;

pub fn add_receipt(character: &mut EntityCommands, kind: Kind, name: &str, credits: u64) {
    let name = name.to_owned();
    let mut receipts = character.entry::<Receipts>();
    receipts.or_default().and_modify(move |mut receipts| {
        let number = receipts.latest.last().map_or(1, |last| last.number + 1);
        receipts.latest.push(Receipt {
            kind: kind.into(),
            name,
            credits,
            number,
        });
        if receipts.latest.len() > RECEIPTS_KEPT {
            receipts.latest.remove(0);
        }
    });
}

//! Talk, heard by those in range.

use evershard::prelude::*;

use super::protos::Say;

const MAX_CHARACTERS: usize = 280;

pub struct ChatPlugin;

impl Plugin for ChatPlugin {
    fn build(&self, app: &mut App) {
        app.accept_with(RpcRules::<Say>::new().channel(2).rate(2.0, 10))
            .add_systems(Update, relay);
    }
}

fn relay(mut calls: MessageReader<Call<Say>>, mut rpcs: Rpcs) {
    for call in calls.read() {
        if (1..=MAX_CHARACTERS).contains(&call.text.chars().count()) {
            rpcs.pass_on(call);
        } else {
            rpcs.refuse(call, format!("a line has 1 to {MAX_CHARACTERS} characters"));
        }
    }
}

//! Work for lockstep in the simulation. Some bots play a match in whatever world they are in. Its
//! state is a hash of every input and its frame, so any difference between two histories shows.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use evershard::{
    client::bots::{Behaviour, Bot, TurnError},
    lockstep::*,
    prelude::*,
};
use prost::Message as _;

use super::vaults::protos::Double as AskForSeat;

/// One bot in this many plays, since it costs two messages a tick.
const BOTS_PER_PLAYER: usize = 5;
const FRAMES_PER_INPUT: u64 = 4;

pub fn add_to(game: Game) -> Game {
    game.workload("lockstep", LockstepPlugin::new().referee::<Chain>())
        .workload("seats", seats)
        .workload_bots(Behaviour::new(play))
}

#[derive(Clone, PartialEq, prost::Message)]
struct Chain {
    #[prost(fixed64, tag = "1")]
    hash: u64,
    /// The last input of each seat: a client's random number, and below that a count.
    #[prost(btree_map = "uint32, fixed64", tag = "2")]
    last_inputs: BTreeMap<u32, u64>,
}

impl Simulation for Chain {
    fn load(state: &[u8]) -> Result<Self, String> {
        Self::decode(state).map_err(|error| error.to_string())
    }

    fn save(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    fn step(&mut self, frame: u64, operations: &[Operation]) {
        for operation in operations {
            let Operation::Input { seat, data } = *operation else {
                continue;
            };
            let input = u64::from_le_bytes(data.try_into().unwrap_or_default());
            let last = self.last_inputs.insert(seat, input).unwrap_or(0);
            assert!(
                input > last || input >> 32 != last >> 32,
                "a lockstep input of seat {seat} is repeated or out of order in frame {frame}"
            );
            let mut hasher = DefaultHasher::new();
            (self.hash, frame, seat, input).hash(&mut hasher);
            self.hash = hasher.finish();
        }
    }
}

fn seats(app: &mut App) {
    app.accept::<AskForSeat>().add_systems(Update, seat);
}

fn seat(
    mut calls: MessageReader<Call<AskForSeat>>,
    characters: Query<&Character>,
    mut lockstep: ResMut<Lockstep>,
) -> Result {
    for character in calls.read().flat_map(|call| characters.get(call.caller)) {
        if !lockstep.is_running() {
            lockstep.start(&Chain::default().save())?;
        }
        lockstep.add_player(character.id(), &[])?;
    }
    let players = lockstep.players().map(|(player, _)| player);
    let gone = players.filter(|&player| characters.iter().all(|it| it.id() != player));
    for player in Vec::from_iter(gone) {
        lockstep.remove_player(player);
    }
    if lockstep.is_running() && lockstep.players().next().is_none() {
        lockstep.end();
    }
    Ok(())
}

async fn play(bot: Bot) -> Result<(), TurnError> {
    if !bot.index().is_multiple_of(BOTS_PER_PLAYER) {
        return std::future::pending().await;
    }
    let mut game = bot.client().lockstep::<Chain>();
    let mut input = bot.random().below(1 << 32) << 32;
    loop {
        match game.next_step().await? {
            Step::Ran { frame, .. } if !frame.is_multiple_of(FRAMES_PER_INPUT) => {}
            _ if game.seat().is_none() => _ = bot.client().call(&AskForSeat {}),
            _ => {
                input += 1;
                let _ = game.submit(&input.to_le_bytes());
            }
        }
    }
}

//! Vaults that count the points put in them, and calls that send them letters.

use evershard::{actors::*, mail::*, prelude::*};

use self::protos::{Award, Awarded, Ping, Pong, Put, Vault};

#[allow(dead_code, reason = "most of these messages are for tests")]
pub mod protos {
    evershard::protos!("test_protos");
}

/// The vault that a `Ping` floods.
pub const BUSY: &str = "busy";

pub fn game() -> Game {
    (Game::new("actors").plugin("callers", callers)).actor("vault", vault)
}

fn vault(app: &mut App) {
    fn keep(
        mut letters: MessageReader<Letter<Put>>,
        mut vault: ResMut<Vault>,
        mut mail: Mail,
    ) -> Result {
        for letter in letters.read() {
            let points = vault.points + letter.points;
            if letter.origin != LetterOrigin::Server {
                mail.reply(letter, Award { points })?;
            }
            vault.points = points;
        }
        Ok(())
    }
    app.init_resource::<Vault>()
        .persist_resource::<Vault>("vault")
        .accept_letters::<Put>()
        .add_systems(Update, keep);
}

/// A `Put` goes to its vault, and the balance comes back as a durable `Awarded`. A `Ping` sends that
/// many letters to one vault, and a `Pong` one letter to each of that many.
fn callers(app: &mut App) {
    fn put(mut calls: MessageReader<Call<Put>>, mut mail: Mail) -> Result {
        for call in calls.read() {
            mail.send(
                call.caller,
                Actor::at("vault", &call.vault),
                Put::clone(call),
            )?;
        }
        Ok(())
    }
    fn answer(mut letters: MessageReader<Letter<Award>>, mut rpcs: Rpcs) {
        for letter in letters.read() {
            rpcs.send_durable(
                letter.reader,
                Awarded {
                    total: letter.points,
                },
            );
        }
    }
    fn flood(
        (mut pings, mut pongs): (MessageReader<Call<Ping>>, MessageReader<Call<Pong>>),
        mut keys: Local<Vec<String>>,
        mut mail: Mail,
    ) {
        const LETTERS_PER_TICK: usize = 500;
        keys.extend(
            pings
                .read()
                .flat_map(|it| 0..it.number)
                .map(|_| BUSY.to_owned()),
        );
        keys.extend(
            pongs
                .read()
                .flat_map(|it| 0..it.number)
                .map(|it| format!("idle-{it}")),
        );
        for _ in 0..LETTERS_PER_TICK {
            let (vault, points) = (String::new(), 1);
            let actor = keys.last().map(|key| Actor::at("vault", key));
            if actor.is_some_and(|it| mail.send_from_server(it, Put { vault, points }).is_ok()) {
                keys.pop();
            }
        }
    }
    app.accept::<Put>()
        .accept::<Ping>()
        .accept::<Pong>()
        .accept_letters::<Award>()
        .add_systems(Update, (put, answer, flood));
}

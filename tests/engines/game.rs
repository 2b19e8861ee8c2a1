//! A game with what the sample lacks: replies, unreliable calls, delegation, matches and lockstep.

use std::process::Command;

use evershard::{
    HostOptions, Orientation,
    authority::{AuthorityPlugin, Controller, Delegation},
    lockstep::{Lockstep, LockstepPlugin, Operation, Simulation},
    matches::MatchesPlugin,
    prelude::*,
};

use crate::{
    programs::assert_passes,
    protos::{Echo, Everything, Pulse, Wave, everything::Crate},
    support::Process,
};

/// The sum of all inputs' bytes. The match ends once it is 100, so only if the referee agrees.
struct Sum(u8);

impl Simulation for Sum {
    fn load(state: &[u8]) -> Result<Self, String> {
        Ok(Self(state[0]))
    }

    fn save(&self) -> Vec<u8> {
        vec![self.0]
    }

    fn step(&mut self, _: u64, operations: &[Operation]) {
        for operation in operations {
            if let Operation::Input { data, .. } = operation {
                self.0 += data.iter().sum::<u8>();
            }
        }
    }
}

fn welcome(
    mut joined: MessageReader<Joined>,
    characters: Query<&Character>,
    info: Res<WorldInfo>,
    mut lockstep: ResMut<Lockstep>,
    mut commands: Commands,
) -> Result {
    for &Joined { entity, .. } in joined.read() {
        commands.entity(entity).insert(Pulse {
            beats: 0,
            label: "steady".into(),
            hold: Some(Crate::default()),
        });
        if info.map().row.name == "arena" {
            if !lockstep.is_running() {
                lockstep.start(&[1])?;
            }
            lockstep.add_player(characters.get(entity)?.id(), b"seat")?;
        }
    }
    Ok(())
}

fn beat(mut pulses: Query<&mut Pulse>, mut lockstep: ResMut<Lockstep>) {
    pulses.iter_mut().for_each(|mut pulse| pulse.beats += 1);
    if lockstep.is_running() && lockstep.referee().is_some_and(|sum: &Sum| sum.0 == 100) {
        lockstep.end();
    }
}

fn answer(
    mut echoes: MessageReader<Call<Echo>>,
    mut waves: MessageReader<Call<Wave>>,
    mut rpcs: Rpcs,
    mut commands: Commands,
) {
    for echo in echoes.read() {
        rpcs.reply(echo, echo.everything.clone().unwrap_or_default());
    }
    for wave in waves.read() {
        let delegation = Delegation::new().controller(Controller::jumping(1.0));
        let offer = delegation.on_request().offered_to(wave.caller);
        let mut caller = commands.entity(wave.caller);
        caller.remove::<Pulse>();
        caller.insert_if_new((Orientation::default(), offer));
    }
}

/// Gives a program this game's URL.
pub fn play(mut command: Command) {
    let game = Game::new("engines")
        .assets(evershard::embed_assets!(
            "$CARGO_MANIFEST_DIR/tests/engines/assets"
        ))
        .plugin("authority", AuthorityPlugin)
        .plugin("lockstep", LockstepPlugin::new().referee::<Sum>())
        .plugin("matches", MatchesPlugin::on_maps(["arena"]))
        .plugin("rules", |app: &mut App| {
            app.replicate::<Pulse>(Audience::Everyone)
                .accept_with(RpcRules::<Echo>::new().reply::<Everything>())
                .accept_with(RpcRules::<Wave>::new().unreliable())
                .add_systems(Update, (welcome, beat, answer));
        });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let host = runtime.block_on(game.host(HostOptions::new())).unwrap();
    assert_passes(Process::spawn(command.args(["hosted", host.url()])));
    runtime.block_on(host.stop()).unwrap();
}

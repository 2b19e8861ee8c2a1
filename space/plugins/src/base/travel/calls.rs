//! The calls with which clients ask for a teleport.

use evershard_assets::MAX_MAP_NAME_BYTES;
use evershard_kernel::prelude::*;
use evershard_protocol::proto::builtin::Enter;

use super::{Destination, Teleport, TeleportError, Travelling};
use crate::base::{Call, RpcRules, Rpcs, WorldControl};

const MAX_PARTY_BYTES: usize = 64;

pub(crate) trait TeleportCall: Described {
    fn check(&self, character: EntityRef<'_>, world: &World) -> Result<Teleport, Rejection>;
}

impl TeleportCall for Enter {
    fn check(&self, character: EntityRef<'_>, world: &World) -> Result<Teleport, Rejection> {
        let Self { map, party } = self;
        if map.len() > MAX_MAP_NAME_BYTES
            || party.len() > MAX_PARTY_BYTES
            || party.contains(char::is_control)
        {
            return Err(Rejection(format!(
                "a map's name has at most {MAX_MAP_NAME_BYTES} bytes, and a party's \
                 {MAX_PARTY_BYTES} with no control characters"
            )));
        }
        let game = &world.resource::<WorldInfo>().game;
        let policy = game.enter_policy.as_ref();
        let policy = policy.ok_or("this game does not let players choose where to go")?;
        (game.maps.get(map)).ok_or_else(|| format!("there is no map named {map:?}"))?;
        policy(character, self)?;
        Ok(match party.as_str() {
            "" => Destination::map(map).into_teleport(),
            party => Destination::map(map).party(party).into_teleport(),
        })
    }
}

pub(crate) fn accept_teleports<T: TeleportCall>(app: &mut App, mut rules: RpcRules<T>) {
    rules.is_rare = true;
    rules.accept(app);
    let is_called = |mut calls: OnDemandReader<Call<T>>| calls.read().count() > 0;
    app.add_systems(PreUpdate, answer::<T>.run_if(is_called));
}

fn answer<T: TeleportCall>(
    mut params: ParamSet<(
        (&World, OnDemandReader<Call<T>>),
        (Rpcs, ResMut<WorldControl>, Query<(), With<Travelling>>),
    )>,
) {
    let (world, mut calls) = params.p0();
    let check = |call: &Call<T>| {
        let character = (world.get_entity(call.caller)).map_err(|_| "the character has left")?;
        // The game's policy changes nothing, so its panic need not cost the world a tick.
        guarded(|| call.check(character, world)).map_err(|_| "the game could not decide")?
    };
    let verdicts: Vec<_> = calls.read().map(|it| (it.clone(), check(it))).collect();
    let (mut rpcs, mut control, travelling) = params.p1();
    for (call, verdict) in verdicts {
        let is_busy =
            travelling.contains(call.caller) || control.teleporting.contains(&call.caller);
        match verdict {
            Ok(_) if is_busy => rpcs.refuse(&call, TeleportError::AlreadyTravelling.to_string()),
            Ok(teleport) => control.queue_teleport(call.caller, teleport, Some(call.origin)),
            Err(why) => rpcs.refuse(&call, why),
        }
    }
}

pub(super) fn add(app: &mut App) {
    accept_teleports(app, RpcRules::<Enter>::new().rate(5.0, 20));
}

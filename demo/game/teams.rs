//! Teams, whose members see each other's mines and share dungeons.

use evershard::prelude::*;

use super::protos::{JoinTeam, Team};

const MAX_NAME_CHARACTERS: usize = 32;

pub struct TeamsPlugin;

impl Plugin for TeamsPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<Team>(Audience::InRange)
            .persist::<Team>("team")
            .accept_with(RpcRules::<JoinTeam>::new().rate(2.0, 20))
            .add_systems(Update, (join_teams, take_sides).chain());
    }
}

/// Whether two ships are on the same side. Without a team, a player is alone.
pub fn are_allies(one: Option<&InTeam>, other: Option<&InTeam>) -> bool {
    one.is_some() && one == other
}

fn join_teams(mut calls: MessageReader<Call<JoinTeam>>, mut rpcs: Rpcs, mut commands: Commands) {
    for call in calls.read() {
        let name = call.name.trim();
        let mut ship = commands.entity(call.caller);
        if name.chars().count() > MAX_NAME_CHARACTERS || name.contains(char::is_control) {
            let why =
                format!("a team's name has at most {MAX_NAME_CHARACTERS} printable characters");
            rpcs.refuse(call, why);
        } else if name.is_empty() {
            ship.remove::<(Team, InTeam, Party)>();
        } else {
            ship.insert(Team { name: name.into() });
        }
    }
}

/// Puts a ship in its team's audience and party. It also runs when a login restores `Team`.
fn take_sides(members: Query<(Entity, &Team), Changed<Team>>, mut commands: Commands) {
    for (member, team) in &members {
        let key = team_key(&team.name);
        commands
            .entity(member)
            .insert((InTeam::new(&key), Party(key)));
    }
}

/// The same for names that differ only in letter case or spacing. Upper case comes first, since
/// some letters, such as ß and σ, have two lower-case spellings.
fn team_key(name: &str) -> String {
    let words: Vec<_> = name.split_whitespace().collect();
    words.join(" ").to_uppercase().to_lowercase()
}

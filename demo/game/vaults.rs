//! Work for actors in the simulation. Characters put points in a few vaults, and watch and ask them.
//! A vault pays each point back at an alarm, and deletes itself once it is empty.

use std::time::Duration;

use evershard::{actors::*, mail::*, prelude::*, sim::Saved};

use self::protos::{Award, Ping, Pong, Put, Score, Vault};

#[allow(dead_code, reason = "most of these messages are for tests")]
pub mod protos {
    evershard::protos!("test_protos");
}

const FIRST_POINTS: u64 = 20;
const VAULTS: u64 = 3;
/// A character visits a vault about this often.
const SECONDS_BETWEEN_VISITS: u64 = 8;

pub fn add_to(game: Game) -> Game {
    game.workload("savers", savers)
        .workload("actor.vault", vault)
        .invariant("points", points_are_conserved)
}

fn points_are_conserved(saved: &Saved) -> Result<(), String> {
    let scores = saved
        .characters()
        .filter_map(|it| it.get::<Score>("points"));
    let (held, issued) = scores.fold((0, 0), |sum, it| (sum.0 + it.points, sum.1 + FIRST_POINTS));
    let kept: u64 = (saved.in_actors::<Vault>("vault", "vault"))
        .map(|(_, it)| it.points)
        .sum();
    let puts = saved.in_flight::<Put>().map(|it| it.points);
    let posted: u64 = puts
        .chain(saved.in_flight::<Award>().map(|it| it.points))
        .sum();
    match held + kept + posted == issued {
        true => Ok(()),
        false => Err(format!(
            "{held} points are held, {kept} in vaults and {posted} in the post, of {issued}"
        )),
    }
}

fn savers(app: &mut App) {
    app.persist::<Score>("points")
        .accept_letters::<Award>()
        .accept_letters::<Put>()
        .watch::<Vault>()
        .ask::<Ping, Pong>()
        .add_systems(Update, (begin, visit, cash).chain());
}

fn begin(new: Query<Entity, (With<Character>, Without<Score>)>, mut commands: Commands) {
    for character in &new {
        commands.entity(character).insert(Score {
            points: FIRST_POINTS,
        });
    }
}

fn visit(
    (info, mut random): (Res<WorldInfo>, ResMut<WorldRandom>),
    mut savers: Query<(Entity, &mut Score)>,
    (mut mail, mut questions, mut commands): (Mail, Questions, Commands),
) -> Result {
    if !info.tick().is_multiple_of(info.tick_hz().into()) {
        return Ok(());
    }
    for (saver, mut score) in &mut savers {
        if score.points == 0 || random.below(SECONDS_BETWEEN_VISITS) != 0 {
            continue;
        }
        let vault = Actor::at("vault", random.below(VAULTS));
        questions.ask(saver, vault.clone(), Ping::default())?;
        // Not for long, so that vaults also sleep and close.
        let watched = random.chance(0.2).then(|| vault.clone());
        commands
            .entity(saver)
            .insert(Watching::<Vault>::actors(watched));
        mail.send(
            saver,
            vault,
            Put {
                points: 1,
                ..Put::default()
            },
        )?;
        score.points -= 1;
    }
    Ok(())
}

fn cash(
    (mut paid, mut returned): (MessageReader<Letter<Award>>, MessageReader<Letter<Put>>),
    mut scores: Query<&mut Score>,
) -> Result {
    for letter in paid.read() {
        scores.get_mut(letter.reader)?.points += letter.points;
    }
    for letter in returned.read() {
        scores.get_mut(letter.reader)?.points += letter.points;
    }
    Ok(())
}

fn vault(app: &mut App) {
    let count = |_: In<Ping>, vault: Res<Vault>| Pong {
        number: vault.points as u32,
    };
    app.init_resource::<Vault>()
        .persist_resource::<Vault>("vault")
        .publish::<Vault>()
        .answer(count)
        .accept_letters::<Put>()
        .accept_alarms("pay")
        .add_systems(Update, (keep, pay).chain());
}

fn keep(
    mut letters: MessageReader<Letter<Put>>,
    (clock, mut random): (WallClock, ResMut<WorldRandom>),
    (mut vault, mut alarms): (ResMut<Vault>, ResMut<WorldAlarms>),
) {
    for letter in letters.read() {
        if let LetterOrigin::Character { id, .. } = letter.origin {
            let due = clock.now() + Duration::from_millis(random.below(15_000));
            alarms.set(format!("pay:{id}:{}", random.bits()), due);
            vault.points += letter.points;
        }
    }
}

fn pay(
    mut fired: MessageReader<AlarmFired>,
    (mut actor, mut vault): (ThisActor, ResMut<Vault>),
    mut mail: Mail,
) -> Result {
    for alarm in fired.read() {
        let saver: evershard::CharacterId = alarm
            .name
            .split(':')
            .nth(1)
            .ok_or("it names nobody")?
            .parse()?;
        mail.send(actor.entity(), saver, Award { points: 1 })?;
        vault.points -= 1;
        if vault.points == 0 {
            actor.delete();
        }
    }
    Ok(())
}

//! A handler that returns an error, or that refuses a built-in call.

use evershard::{client::CallOutcome, mail::*, prelude::*, testing::Player};

use crate::{
    protos::{Award, Ping, Score},
    setup::*,
};

const FULL: u64 = 100;

/// Adds each letter to its reader's score, and fails if there is none or it would be too high.
fn cash(mut letters: MessageReader<Letter<Award>>, mut scores: Query<&mut Score>) -> Result {
    for letter in letters.read() {
        let mut score = scores.get_mut(letter.reader)?;
        let sum = Some(score.points + letter.points).filter(|&sum| sum <= FULL);
        score.points = sum.ok_or("too much")?;
    }
    Ok(())
}

/// Six players, of whom every second has a score.
fn players(build: impl Fn(&mut App) + Send + Sync + 'static) -> (TestWorld, Vec<Player>) {
    let mut world = world_with(move |app| {
        app.persist::<Score>("score");
        build(app.accept::<Ping>().accept_letters::<Award>());
    });
    let players = world.join_many(6);
    for &player in players.iter().skip(1).step_by(2) {
        world.insert(player, Score::default());
    }
    (world, players)
}

/// The points that a player has, and those in their mailbox.
fn wealth(world: &TestWorld, player: Player) -> (u64, u64) {
    let posted = world.mailbox::<Award>(player);
    let score = world.get::<Score>(player).map_or(0, |score| score.points);
    (score, posted.iter().map(|letter| letter.points).sum())
}

#[test]
fn a_letter_whose_handler_fails_stays_and_the_others_are_handled_once() {
    let log = |mut letters: MessageReader<Letter<Award>>| _ = letters.read().count();
    let (mut world, players) = players(move |app| _ = app.add_systems(Update, (log, cash)));
    for &player in &players {
        world.grant(player, Award { points: 5 });
    }
    world.run_for(12 * SECOND);
    let all = |world: &TestWorld| Vec::from_iter(players.iter().map(|&it| wealth(world, it)));
    assert_eq!(all(&world), [(0, 5), (5, 0)].repeat(3));

    world.crash();
    for &player in players.iter().step_by(2) {
        world.insert(player, Score::default());
    }
    world.run_for(7 * SECOND);
    assert_eq!(all(&world), [(5, 0); 6]);
}

#[test]
fn of_one_readers_letters_only_the_one_that_fails_stays() {
    let (mut world, players) = players(|app| _ = app.add_systems(Update, cash));
    for points in [60, 70, 1] {
        world.grant(players[1], Award { points });
    }
    world.run_for(12 * SECOND);
    assert_eq!(wealth(&world, players[1]), (61, 70));
}

#[test]
fn a_letter_that_is_passed_over_or_collected_before_an_error_stays() {
    fn passes_over(mut letters: MessageReader<Letter<Award>>, mut scores: Query<&mut Score>) {
        for letter in letters.read() {
            if let Ok(mut score) = scores.get_mut(letter.reader) {
                score.points += letter.points;
            }
        }
    }
    fn collects(mut letters: MessageReader<Letter<Award>>, mut all: Query<&mut Score>) -> Result {
        for letter in Vec::from_iter(letters.read()).into_iter().rev() {
            all.get_mut(letter.reader)?.points += letter.points;
        }
        Ok(())
    }
    let builds: [fn(&mut App); 2] = [
        |app| _ = app.add_systems(Update, passes_over),
        |app| _ = app.add_systems(Update, collects),
    ];
    for build in builds {
        let (mut world, players) = players(build);
        (players.iter()).for_each(|&it| world.grant(it, Award { points: 5 }));
        world.run_for(3 * SECOND);
        assert_eq!(wealth(&world, players[0]), (0, 5));
        (players.iter().step_by(2)).for_each(|&it| world.insert(it, Score::default()));
        world.run_for(7 * SECOND);
        assert!(players.iter().all(|&it| wealth(&world, it) == (5, 0)));
    }
}

#[derive(Resource, Default)]
struct Bank(u64);

#[test]
fn a_letter_that_had_its_effect_before_the_error_does_not_come_again() {
    fn bank(
        mut letters: MessageReader<Letter<Award>>,
        mut bank: ResMut<Bank>,
        scores: Query<&Score>,
    ) -> Result {
        for letter in letters.read() {
            bank.0 += letter.points;
            scores.get(letter.reader)?;
        }
        Ok(())
    }
    let (mut world, players) =
        players(|app| _ = app.init_resource::<Bank>().add_systems(Update, bank));
    for &player in players.iter().step_by(2) {
        world.grant(player, Award { points: 5 });
    }
    world.run_for(12 * SECOND);
    assert_eq!(world.resource::<Bank>().0, 15);
    assert_eq!(wealth(&world, players[0]), (0, 0));
}

#[test]
fn a_letter_stays_while_its_handler_is_skipped_or_fails_before_reading() {
    fn needs_bank(
        _: Res<Bank>,
        letters: MessageReader<Letter<Award>>,
        scores: Query<&mut Score>,
    ) -> Result {
        cash(letters, scores)
    }
    let builds: [fn(&mut App); 2] = [
        |app| _ = app.add_systems(Update, needs_bank),
        |app| _ = app.add_systems(Update, cash.run_if(resource_exists::<Bank>)),
    ];
    for (build, ticks) in (0..25).flat_map(|ticks| builds.map(|it| (it, ticks))) {
        let (mut world, players) = players(build);
        world.grant(players[1], Award { points: 5 });
        world.run_ticks(ticks);
        world.world_mut().init_resource::<Bank>();
        world.run_for(7 * SECOND);
        assert_eq!(wealth(&world, players[1]), (5, 0), "after {ticks} ticks");
    }
}

#[test]
fn only_the_call_whose_handler_fails_is_refused_and_no_time_passes_twice() {
    fn add(
        mut calls: MessageReader<Call<Ping>>,
        mut scores: Query<&mut Score>,
        (time, mut millis): (Res<Time>, ResMut<Bank>),
    ) -> Result {
        millis.0 += time.delta().as_millis() as u64;
        for call in calls.read() {
            scores.get_mut(call.caller)?.points += u64::from(call.number);
        }
        Ok(())
    }
    let (mut world, players) =
        players(|app| _ = app.init_resource::<Bank>().add_systems(Update, add));
    world.world_mut().insert_resource(Bank(0));
    let calls = Vec::from_iter(players.iter().map(|&it| world.call(it, Ping { number: 2 })));
    world.run_for(SECOND);

    for (pair, calls) in players.chunks(2).zip(calls.chunks(2)) {
        assert_eq!(
            refusal(&world, pair[0], calls[0]),
            "the game failed to handle the call"
        );
        assert_eq!(
            world.outcome(pair[1], calls[1]),
            Some(&CallOutcome::Applied)
        );
        assert_eq!(points(&world, pair[1]), 2);
    }
    assert_eq!(world.resource::<Bank>().0, 1000);
}

#[cfg(feature = "scripting")]
#[test]
fn a_call_whose_script_fails_is_refused() {
    let (mut world, players) = players(|_| {});
    let script = "on.call('Ping', function(_, ping) assert(ping.number == 1) end)";
    world.load_script("strict", script).unwrap();
    let calls = [2, 1].map(|number| world.call(players[0], Ping { number }));
    world.run_ticks(3);
    assert!(refusal(&world, players[0], calls[0]).contains("failed"));
    assert_eq!(
        world.outcome(players[0], calls[1]),
        Some(&CallOutcome::Applied)
    );
}

#[test]
fn a_refused_move_does_not_move_and_leaves_the_walk_before_it_alone() {
    fn not_west(mut calls: MessageReader<Call<MoveTo>>, mut rpcs: Rpcs) {
        for call in calls.read().filter(|call| call.x < 0.0) {
            rpcs.refuse(call, "not that way");
        }
    }
    let (mut world, players) = players(|app| _ = app.add_systems(Update, not_west));
    let (ada, start) = (players[0], position(&world, players[0]));
    let call = world.call(ada, MoveTo { x: -5.0, z: 0.0 });
    world.run_for(SECOND);
    assert_eq!(refusal(&world, ada, call), "not that way");
    assert_eq!(position(&world, ada), start);

    for (x, ticks_between) in [(5.0, 3), (9.0, 0)] {
        world.call(ada, MoveTo { x, z: 0.0 });
        world.run_ticks(ticks_between);
        world.call(ada, MoveTo { x: -5.0, z: 0.0 });
        world.run_for(2 * SECOND);
        assert_eq!(position(&world, ada), Point::new(x, 0.0));
    }
}

#[test]
fn a_shortened_timer_fires_within_its_new_period() {
    let mut timers = Timers::default();
    timers.repeat("wave", 3600 * SECOND);
    timers.repeat("wave", 2 * SECOND);
    assert_eq!(timers.left("wave"), Some(2 * SECOND));
    timers.repeat("wave", 9 * SECOND);
    assert_eq!(timers.left("wave"), Some(2 * SECOND));
}

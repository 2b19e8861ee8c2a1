//! Leaderboards, achievements and account storage.

use bevy_ecs::system::SystemState;
use evershard::{Described, client, prelude::*, services::*, testing::Player};

use crate::{
    protos::{Badge, Banner, NewSheet, NewStats, OldSheet, OldStats, Ping, Score},
    setup::*,
};

const TOTAL: Leaderboard = Leaderboard::sum("total");
const BEST: Leaderboard = Leaderboard::highest("best");
const HIDDEN: Leaderboard = Leaderboard::lowest("hidden");
const TEN: Achievement = Achievement::new("ten", 10);

/// A `Ping`'s number counts everywhere, and the achievement is worth a point.
fn world() -> TestWorld {
    fn count(
        mut calls: MessageReader<Call<Ping>>,
        mut boards: Leaderboards,
        mut players: Query<(&mut Achievements, &mut Score)>,
    ) {
        for call in calls.read() {
            for board in [TOTAL, BEST, HIDDEN, TOTAL.season(2)] {
                boards.submit(&board, call.caller, call.number.into());
            }
            let (mut achievements, mut score) = players.get_mut(call.caller).unwrap();
            score.points += u64::from(achievements.advance(TEN, call.number.into()));
        }
    }
    let counting = plugin("counting", |app| {
        app.accept::<Ping>().add_systems(Update, count);
    });
    (scored().with_spec(counting))
        .with(LeaderboardsPlugin::new([TOTAL, BEST]))
        .with(AchievementsPlugin::new([TEN]))
}

fn show(board: &str, count: u32, around_me: bool) -> ShowStandings {
    let mut show = ShowStandings::top(board).count(count);
    show.around_me = around_me;
    show
}

fn with_storage<T>(
    world: &mut TestWorld,
    player: Player,
    work: impl FnOnce(&mut AccountStorage, Entity) -> T,
) -> T {
    let character = world.entity(player);
    let mut state = SystemState::<AccountStorage>::new(world.world_mut());
    work(&mut state.get_mut(world.world_mut()).unwrap(), character)
}

#[test]
fn what_a_crash_undoes_is_not_counted_and_what_is_earned_again_counts_once() {
    let (mut world, ada) = world().with_ada();
    world.call(ada, Ping { number: 6 });
    world.call(ada, Ping { number: 2 });
    world.save();
    world.set_store_down(true);
    world.call(ada, Ping { number: 7 });
    world.run_for(SECOND * 2);
    assert_eq!(points(&world, ada), 1);
    world.crash();
    world.set_store_down(false);
    assert_eq!(world.get::<Achievements>(ada).unwrap().progress(TEN), 8);

    world.call(ada, Ping { number: 3 });
    world.call(ada, Ping { number: 4 });
    world.run_ticks(1);
    world.log_out(ada);
    let scores = [TOTAL, BEST, HIDDEN, TOTAL.season(2)].map(|it| world.saved_score(ada, &it));
    assert_eq!(scores, [15, 6, 2, 15].map(Some));
    let ada = world.join("ada");
    assert!(world.get::<Achievements>(ada).unwrap().is_unlocked(TEN));
    assert_eq!(points(&world, ada), 1);
}

#[test]
fn a_client_sees_its_own_achievements_and_nobody_elses() {
    let (mut world, ada, bob) = world().with_ada_and_bob();
    world.call(ada, Ping { number: 4 });
    world.run_ticks(2);
    let seen = |player| {
        let all = world.view(player).all::<client::Achievements>();
        let all = all.flat_map(|(_, achievements)| achievements.all);
        all.map(|(name, it)| (name, it.progress, it.goal))
            .collect::<Vec<_>>()
    };
    assert_eq!(seen(ada), vec![("ten".into(), 4, 10)]);
    assert_eq!(seen(bob), vec![("ten".into(), 0, 10)]);
}

#[test]
fn clients_read_the_top_and_the_rows_around_them_of_shown_boards_only() {
    let mut world = world();
    let players = ["a", "b", "c", "d", "e"].map(|name| world.join(name));
    for (player, number) in players.into_iter().zip([9, 7, 7, 3, 1]) {
        world.call(player, Ping { number });
    }
    world.save();
    let reader = players[3];
    world.call(reader, show("best", 2, false));
    world.call(reader, show("best", 3, true));
    let hidden = world.call(reader, show("hidden", 0, false));
    world.run_ticks(3);
    let ranks = |it: Standings| it.rows.iter().map(|row| (row.rank, row.score)).collect();
    let seen: Vec<Vec<_>> = world.rpcs(reader).into_iter().map(ranks).collect();
    assert_eq!(seen, [vec![(1, 9), (2, 7)], vec![(2, 7), (4, 3), (5, 1)]]);
    assert_eq!(
        refusal(&world, reader, hidden),
        "there is no such leaderboard"
    );
}

#[test]
#[should_panic = "1 to 64 letters"]
fn a_name_that_the_store_could_refuse_panics() {
    let _ = TOTAL.season("\0");
}

#[test]
fn a_write_needs_the_current_version_and_no_version_comes_twice() {
    let (mut world, ada) = TestWorld::new().with_ada();
    let (first, second) = with_storage(&mut world, ada, |storage, ada| {
        let first = storage.put(ada, "motto", &banner("one"), 0).unwrap();
        let second = storage.put(ada, "motto", &banner("two"), first).unwrap();
        for stale in [0, first] {
            let refused = storage.put(ada, "motto", &banner("three"), stale);
            assert!(
                matches!(refused, Err(StorageError::Conflict { current, .. }) if current == second)
            );
        }
        (first, second)
    });
    world.save();
    with_storage(&mut world, ada, |storage, ada| {
        storage.remove(ada, "motto", second).unwrap()
    });
    world.log_out(ada);
    let ada = world.join("ada");
    with_storage(&mut world, ada, |storage, ada| {
        assert_eq!(storage.keys(ada).count(), 0);
        assert!(storage.put(ada, "motto", &banner("four"), 0).unwrap() > first.max(second));
    });
}

#[test]
fn storage_rolls_back_with_its_world() {
    let (mut world, ada) = TestWorld::new().with_ada();
    let saved = with_storage(&mut world, ada, |it, ada| {
        it.put(ada, "motto", &banner("kept"), 0)
    })
    .unwrap();
    world.save();
    with_storage(&mut world, ada, |it, ada| {
        it.put(ada, "motto", &banner("lost"), saved)
    })
    .unwrap();
    world.crash();
    let found = with_storage(&mut world, ada, |it, ada| it.get::<Banner>(ada, "motto"));
    let found = found.unwrap().unwrap();
    assert_eq!((found.value, found.version), (banner("kept"), saved));
}

#[test]
fn storage_refuses_bad_keys_and_growth_past_the_quota() {
    let (mut world, ada) = TestWorld::new().with_ada();
    let text = |bytes| banner(&"a".repeat(bytes));
    let version = with_storage(&mut world, ada, |storage, ada| {
        for key in ["", "a\0", &"k".repeat(129)] {
            assert_eq!(
                storage.put(ada, key, &text(1), 0),
                Err(StorageError::BadKey)
            );
        }
        let version = storage.put(ada, "large", &text(60_000), 0).unwrap();
        assert_eq!(
            storage.put(ada, "more", &text(6_000), 0),
            Err(StorageError::OverQuota)
        );
        assert_eq!(
            storage.get::<Badge>(ada, "large"),
            Err(StorageError::Unreadable)
        );
        version
    });
    world.world_mut().insert_resource(StorageQuota(100));
    with_storage(&mut world, ada, |storage, ada| {
        let version = storage.put(ada, "large", &text(500), version).unwrap();
        assert_eq!(
            storage.put(ada, "large", &text(501), version),
            Err(StorageError::OverQuota)
        );
    });
}

#[test]
fn a_quota_that_a_full_world_could_not_load_is_refused() {
    let (mut world, ada) = TestWorld::new().with_ada();
    world.world_mut().insert_resource(StorageQuota(1 << 20));
    let put = with_storage(&mut world, ada, |it, ada| it.put(ada, "a", &banner(""), 0));
    let max = (128 << 20) / 2000;
    assert!(matches!(put, Err(StorageError::QuotaTooLarge { max: it, .. }) if it == max));
}

#[test]
fn an_older_builds_write_keeps_a_newer_builds_fields() {
    /// `NewSheet`, under the name that it had in the older build.
    #[derive(Clone, PartialEq, prost::Message)]
    struct Newer {
        #[prost(uint32, tag = "1")]
        level: u32,
        #[prost(message, repeated, tag = "3")]
        history: Vec<NewStats>,
        #[prost(string, tag = "4")]
        title: String,
    }
    impl prost::Name for Newer {
        const NAME: &'static str = OldSheet::NAME;
        const PACKAGE: &'static str = OldSheet::PACKAGE;
    }
    impl Described for Newer {
        const DESCRIPTORS: &'static [u8] = NewSheet::DESCRIPTORS;
    }
    let (mut world, ada) = TestWorld::new().with_ada();
    with_storage(&mut world, ada, |storage, ada| {
        let mut newer = Newer {
            title: "captain".into(),
            ..Newer::default()
        };
        let older = OldSheet {
            level: 2,
            ..OldSheet::default()
        };
        let version = storage.put(ada, "kept", &newer, 0).unwrap();
        storage.put(ada, "kept", &older, version).unwrap();
        let kept = storage.get::<Newer>(ada, "kept").unwrap().unwrap().value;
        assert_eq!((kept.level, &*kept.title), (2, "captain"));

        newer.history.push(NewStats {
            strength: 1,
            luck: 1,
        });
        let version = storage.put(ada, "listed", &newer, 0).unwrap();
        let history = [5, 1].map(|strength| OldStats { strength }).into();
        (storage.put(ada, "listed", &OldSheet { history, ..older }, version)).unwrap();
        let kept = storage.get::<Newer>(ada, "listed").unwrap().unwrap().value;
        assert!(kept.history.iter().map(|it| it.luck).eq([0, 1]));
    });
}

#[test]
fn an_achievement_keeps_a_field_that_a_newer_build_gave_it() {
    const SECTION: &str = "evershard.achievements";
    let mut world = world();
    // `ten`, with this progress, a goal of 10, and 7 in field 15.
    let saved = |progress| {
        [
            &b"\x0a\x0d\x0a\x03ten\x12\x06"[..],
            &[8, progress, 16, 10, 120, 7],
        ]
        .concat()
    };
    world.store_section("ada", SECTION, 1, saved(2));
    let ada = world.join("ada");
    world.call(ada, Ping { number: 3 });
    world.save();
    assert_eq!(world.saved_section(ada, SECTION), Some((1, &saved(5)[..])));
}

#[test]
#[should_panic = "two kinds of leaderboard are named `total`"]
fn clients_cannot_be_shown_two_boards_of_one_name() {
    LeaderboardsPlugin::new([TOTAL, Leaderboard::highest("total")]);
}

use evershard::{
    prelude::*,
    services::Achievements,
    testing::{Player, PlayerStatus},
};

use crate::{
    game::{
        fame::{KILLS, PROSPECTOR},
        protos::*,
        ships,
    },
    setup::*,
};

fn harbor() -> (TestWorld, Player, Player) {
    ships().test_world().with_ada_and_bob()
}

fn credits(world: &TestWorld, player: Player) -> u64 {
    let wallet = world.view(player).me().unwrap().get::<Wallet>();
    wallet.unwrap().credits
}

fn say(text: &str) -> Say {
    Say { text: text.into() }
}

fn hp(world: &TestWorld, player: Player) -> u32 {
    world.get::<Hull>(player).unwrap().hp
}

fn give(to: &str, credits: u64) -> Give {
    let to = to.into();
    Give { to, credits }
}

#[test]
fn a_payment_is_announced_only_once_it_is_saved() {
    let (mut world, ada, bob) = harbor();
    world.set_store_down(true);
    world.call(ada, give("BOB", 30));
    world.run_for(SECOND * 3);
    assert_eq!((credits(&world, ada), credits(&world, bob)), (70, 130));
    assert_eq!(world.rpcs::<Gave>(ada), []);

    world.set_store_down(false);
    world.run_ticks(3);
    let to = "bob".into();
    assert_eq!(world.rpcs::<Gave>(ada), [Gave { to, credits: 30 }]);
    world.crash();
    assert_eq!((credits(&world, ada), credits(&world, bob)), (70, 130));
}

#[test]
fn a_payment_that_was_not_saved_is_undone_on_both_sides() {
    let (mut world, ada, bob) = harbor();
    world.save();
    world.set_store_down(true);
    world.call(ada, give("bob", 30));
    world.run_ticks(5);
    world.crash();
    world.set_store_down(false);
    world.run_for(SECOND);
    assert_eq!((credits(&world, ada), credits(&world, bob)), (100, 100));
    assert_eq!(world.rpcs::<Gave>(ada), []);
}

#[test]
fn bad_payments_are_refused_and_change_nothing() {
    let (mut world, ada, bob) = harbor();
    for (call, why) in [
        (give("bob", 101), "have 100"),
        (give("bob", 0), "1 credit or more"),
        (give("ada", 1), "yourself"),
        (give(" ", 1), "nobody"),
    ] {
        assert!(world.refused(ada, call).contains(why), "{why}");
    }
    assert_eq!((credits(&world, ada), credits(&world, bob)), (100, 100));
}

#[test]
fn a_payment_to_someone_elsewhere_goes_by_mail_and_one_to_nobody_comes_back() {
    let (mut world, ada, bob) = harbor();
    world.log_out(bob);
    world.call(ada, give("BOB", 30));
    world.call(ada, give("eve", 5));
    world.run_for(SECOND * 2);
    assert_eq!(credits(&world, ada), 70);
    let confirmed = world.rpcs::<Gave>(ada).into_iter().map(|it| it.to);
    assert_eq!(Vec::from_iter(confirmed), ["BOB"]);
    let received = |from: &str, credits, returned| Received {
        from: from.into(),
        credits,
        returned,
    };
    assert_eq!(world.rpcs::<Received>(ada), [received("eve", 5, true)]);

    let bob = world.join("bob");
    world.run_for(SECOND * 2);
    assert_eq!(credits(&world, bob), 130);
    assert_eq!(world.rpcs::<Received>(bob), [received("ada", 30, false)]);
}

#[test]
fn a_payment_by_mail_in_an_outage_is_confirmed_once_the_store_is_back() {
    let (mut world, ada, bob) = harbor();
    world.log_out(bob);
    world.set_store_down(true);
    world.call(ada, give("bob", 30));
    world.call(ada, give("eve", 5));
    world.run_for(SECOND);
    assert_eq!(world.rpcs::<Gave>(ada), []);
    world.set_store_down(false);
    world.run_for(SECOND * 2);
    let confirmed = world.rpcs::<Gave>(ada).into_iter().map(|it| it.to);
    assert_eq!(Vec::from_iter(confirmed), ["bob"]);
    assert_eq!(credits(&world, ada), 70);
}

#[test]
fn asteroid_kills_are_ranked_and_the_third_unlocks_an_achievement() {
    let (mut world, ada) = ships().test_world().with_ada();
    for x in [13.5, 14.5, 15.5] {
        world.spawn((Asteroid {}, Hull { hp: 20 }, Position::new(x, 10.5)));
    }
    world.call(ada, SetFiring { firing: true });
    world.run_until(|world| world.saved_score(ada, &KILLS) == Some(2));
    let is_unlocked = |world: &TestWorld| {
        let achievements = world.get::<Achievements>(ada).unwrap();
        achievements.is_unlocked(PROSPECTOR)
    };
    assert!(!is_unlocked(&world));
    world.run_for(SECOND * 5);
    assert_eq!(world.saved_score(ada, &KILLS), Some(3));
    assert!(is_unlocked(&world));
}

#[test]
fn a_mine_is_hidden_from_the_other_team() {
    let (mut world, ada, bob) = harbor();
    world.call(ada, LayMine::default());
    world.run_ticks(2);
    assert_eq!(world.view(ada).count::<Mine>(), 1);
    assert_eq!(world.view(bob).count::<Mine>(), 0);
}

#[test]
fn teammates_see_a_mine_for_as_long_as_they_are_teammates() {
    let (mut world, ada, bob) = harbor();
    world.call(ada, LayMine::default());
    for player in [ada, bob] {
        world.call(player, JoinTeam { name: "red".into() });
    }
    world.run_ticks(3);
    assert_eq!(world.view(bob).count::<Mine>(), 1);
    let name = "blue".into();
    world.call(ada, JoinTeam { name });
    world.run_ticks(1);
    assert_eq!(world.view(bob).count::<Mine>(), 0);
}

#[test]
fn the_bytes_sent_to_an_outsider_hold_no_mines_id_and_no_wallets_value() {
    let (mut world, ada, bob) = harbor();
    let fortune = 0x1234_5678_9abc;
    world.insert(ada, Wallet { credits: fortune });
    world.call(ada, LayMine::default());
    world.call(ada, MoveTo { x: 20.5, z: 10.5 });
    world.run_for(SECOND * 2);
    let mine = world.all::<Mine>()[0].0;
    let id = world.id_of(mine).unwrap().id;
    world.crash();
    let mine = world.all::<Mine>()[0].0;
    world.world_mut().despawn(mine);
    world.run_for(SECOND);
    assert!(was_sent(&world, ada, id) && was_sent(&world, ada, fortune));
    assert!(!was_sent(&world, bob, id) && !was_sent(&world, bob, fortune));
    assert_eq!(count_events(&world, bob, "Despawned"), 0);
}

#[test]
fn a_mine_outlasts_a_reload_and_its_owners_visit_and_hurts_an_enemy() {
    let (mut world, ada, bob) = harbor();
    world.insert(ada, Position::new(15.5, 10.5));
    world.call(ada, LayMine::default());
    world.log_out(ada);
    world.crash();
    let ada = world.join("ada");
    assert_eq!(world.view(ada).count::<Mine>(), 1);

    world.call(bob, MoveTo { x: 20.5, z: 10.5 });
    world.run_for(SECOND * 3);
    assert_eq!((hp(&world, bob), hp(&world, ada)), (60, 100));
    world.crash();
    assert!(world.all::<Mine>().is_empty());
}

#[test]
fn shots_hurt_enemies_and_spare_teammates() {
    let (mut world, ada, bob) = harbor();
    world.insert(bob, Position::new(16.5, 10.5));
    world.call(ada, SetFiring { firing: true });
    world.run_until(|world| hp(world, bob) == 80);
    assert_eq!(
        world.view(ada).entity(world.id(bob).into()).unwrap().get(),
        Some(Hull { hp: 80 })
    );
    assert_eq!(world.rpcs::<SetFiring>(bob), []);

    for player in [ada, bob] {
        world.call(player, JoinTeam { name: "red".into() });
    }
    world.run_for(SECOND * 3);
    assert!(world.view(bob).count::<Shot>() > 0);
    assert_eq!(hp(&world, bob), 80);
}

/// Bob crosses ada's line of fire, and she fires when her screen says that the shot will meet him.
#[test]
fn a_lagging_shooter_hits_what_they_saw() {
    let (mut world, ada, bob) = harbor();
    let slow = evershard::client::Impairment::default().latency(SECOND / 5);
    world.set_link(ada, slow, slow);
    world.insert(bob, Position::new(12.5, 3.5));
    world.call(bob, MoveTo { x: 12.5, z: 20.5 });
    world.run_until(|world| {
        seen_at(world, ada, world.id(bob)).is_some_and(|seen| seen.x > 12.0 && seen.z > 9.7)
    });
    world.call(ada, SetFiring { firing: true });
    world.run_until(|world| !world.all::<Shot>().is_empty());
    assert!(position(&world, bob).z > 12.0, "he has really passed");
    world.run_ticks(5);
    assert_eq!(hp(&world, bob), 90);
}

#[test]
fn a_wrecked_ship_starts_again_at_the_spawn_point() {
    let (mut world, ada, _) = harbor();
    world.insert(ada, (Position::new(20.5, 20.5), Hull { hp: 0 }));
    world.run_ticks(2);
    assert_eq!(position(&world, ada), Point::new(10.5, 10.5));
    assert_eq!(hp(&world, ada), 100);
    assert_eq!(world.rpcs::<Wrecked>(ada).len(), 1);
}

#[test]
fn talk_is_heard_in_range_only() {
    let (mut world, ada, bob) = harbor();
    let far = world.join("far");
    world.insert(far, Position::new(100.5, 100.5));
    world.run_ticks(1);
    world.call(ada, say("ahoy"));
    let long = world.call(ada, say(&"x".repeat(281)));
    world.run_ticks(2);
    assert_eq!(world.rpcs::<Say>(bob), [say("ahoy")]);
    assert_eq!(world.rpcs::<Say>(far), []);
    assert!(refusal(&world, ada, long).contains("280"));
}

#[test]
fn a_portal_fires_on_walking_in_and_not_on_arriving() {
    let (mut world, ada, _) = harbor();
    world.call(ada, MoveTo { x: 33.5, z: 13.5 });
    world.run_until(|world| *world.status(ada) == PlayerStatus::Teleported("belt".into()));
    let ada = world.join("ada");
    let arrived = position(&world, ada);
    assert!(arrived.x >= 32.0, "it is back on the portal");
    world.call(ada, MoveTo { x: 33.5, z: 13.5 });
    world.run_for(SECOND * 2);
    assert_eq!(*world.status(ada), PlayerStatus::Connected);
}

#[test]
fn a_payment_knows_a_name_in_any_spelling_and_does_not_echo_its_padding() {
    let (mut world, ada, bob) = harbor();
    world.log_out(bob);
    let own = world.call(ada, give("ａｄａ", 1));
    world.call(ada, give(&format!("bob{}", " ".repeat(9000)), 1));
    world.run_for(SECOND);
    assert_eq!(refusal(&world, ada, own), "you cannot pay yourself");
    assert_eq!(world.rpcs::<Gave>(ada)[0].to, "bob");
}

fn join_team(world: &mut TestWorld, player: Player, name: &str) {
    world.call(player, JoinTeam { name: name.into() });
    world.run_ticks(2);
}

#[test]
fn a_full_wallet_refuses_a_payment() {
    let (mut world, ada, bob) = harbor();
    let nearly_full = Wallet {
        credits: u64::MAX - 5,
    };
    world.insert(bob, nearly_full);
    let too_much = world.call(ada, give("bob", 6));
    world.call(ada, give("bob", 5));
    world.run_for(SECOND);
    assert!(refusal(&world, ada, too_much).contains("no room"));
    assert_eq!((credits(&world, ada), credits(&world, bob)), (95, u64::MAX));
}

#[test]
fn mail_that_does_not_fit_a_wallet_is_saved_until_it_does() {
    let (mut world, ada, bob) = harbor();
    for credits in [u64::MAX, 7, u64::MAX] {
        world.grant(bob, Payment { credits });
    }
    world.run_until(|world| world.rpcs::<Received>(bob).len() == 3);
    world.crash();
    let uncashed = |world: &TestWorld| world.get::<Uncashed>(bob).unwrap().credits.clone();
    assert_eq!(uncashed(&world), [107, u64::MAX]);

    world.call(bob, give("ada", 30));
    world.run_for(SECOND);
    assert_eq!(credits(&world, ada), 130);
    assert_eq!(credits(&world, bob), u64::MAX);
    assert_eq!(uncashed(&world), [107, u64::MAX - 30]);
}

#[test]
fn both_sides_keep_their_latest_receipts_over_a_logout() {
    use receipt::Kind;
    let (mut world, ada, bob) = harbor();
    for credits in 1..=9 {
        world.call(ada, give("BOB", credits));
    }
    world.call(ada, give("eve", 20));
    world.run_until(|world| !world.rpcs::<Received>(ada).is_empty());
    world.log_out(ada);
    let ada = world.join("ada");
    world.run_ticks(2);
    let receipts = |player| {
        let all = world.view(player).me().unwrap().get::<Receipts>().unwrap();
        let row = |it: Receipt| (it.number, it.kind(), it.name, it.credits);
        all.latest.into_iter().map(row).collect::<Vec<_>>()
    };
    assert_eq!(
        receipts(ada)[7..],
        [
            (9, Kind::Gave, "bob".into(), 9),
            (10, Kind::Posted, "eve".into(), 20),
            (11, Kind::Returned, "eve".into(), 20),
        ]
    );
    assert_eq!(receipts(bob)[0], (1, Kind::Received, "ada".into(), 1));
}

#[test]
fn damage_outlasts_a_logout_and_a_reload_and_asteroids_are_placed_once() {
    let (mut world, ada, _) = harbor();
    let asteroids = world.all::<Asteroid>().len();
    world.insert(ada, Hull { hp: 30 });
    world.log_out(ada);
    let ada = world.join("ada");
    world.run_ticks(2);
    assert_eq!(hp(&world, ada), 30);
    world.crash();
    world.run_ticks(2);
    assert_eq!(hp(&world, ada), 30);
    assert_eq!(world.all::<Hull>().len(), asteroids + 2);
}

#[test]
fn a_mine_stays_with_its_team_when_its_owner_leaves() {
    let (mut world, ada, bob) = harbor();
    let eve = world.join("eve");
    world.insert(ada, Position::new(15.5, 10.5));
    world.call(ada, LayMine::default());
    join_team(&mut world, ada, "red");
    join_team(&mut world, bob, "red");
    world.log_out(ada);
    world.run_ticks(2);
    let seen = |world: &TestWorld| [bob, eve].map(|it| world.view(it).count::<Mine>());
    assert_eq!(seen(&world), [1, 0]);
    world.crash();
    assert_eq!(seen(&world), [1, 0]);

    for player in [bob, eve] {
        world.call(player, MoveTo { x: 20.5, z: 10.5 });
        world.run_for(SECOND * 3);
    }
    assert_eq!((hp(&world, bob), hp(&world, eve)), (100, 60));
}

#[test]
fn a_team_is_the_same_in_any_letter_case() {
    let (mut world, ada, bob) = harbor();
    join_team(&mut world, ada, "Weiße Wölfe");
    join_team(&mut world, bob, "WEISSE  WÖLFE");
    world.call(ada, LayMine::default());
    world.run_ticks(2);
    assert_eq!(world.view(bob).count::<Mine>(), 1);
    let party = |player| world.get::<Party>(player).unwrap().0.clone();
    assert_eq!(party(ada), party(bob));
    assert_eq!(world.get::<Team>(ada).unwrap().name, "Weiße Wölfe");
}

#[test]
fn a_new_ship_has_enough_asteroids_in_sight_for_its_achievement() {
    let (world, ada, _) = harbor();
    let is_near = |(asteroid, _): &(Entity, Asteroid)| {
        let at = world.world().get::<Position>(*asteroid).unwrap().point();
        at.distance(position(&world, ada)) < 8.0
    };
    let near = world.all::<Asteroid>().into_iter().filter(is_near);
    assert_eq!(near.count(), 3);
}

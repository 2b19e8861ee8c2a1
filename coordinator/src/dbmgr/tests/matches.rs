use evershard_store::rules::matches::RESERVATION;
use reserve_seat::Target;

use super::*;

on_each_store! {
    of_many_who_race_through_two_dbmgrs_as_many_get_seats_as_there_are,
    a_reserved_seat_is_kept_until_it_expires_or_is_given_up,
    a_group_gets_all_its_seats_or_none_in_any_world,
    a_private_match_is_reached_by_its_code_alone,
    a_search_goes_by_attributes_and_seats_as_last_committed,
}

fn terms(seats: u32, listed: bool, mode: &str) -> MatchTerms {
    MatchTerms {
        seats,
        listed,
        attributes: [("mode".into(), mode.into())].into(),
    }
}

pub async fn open(db: &Db, code: &str, seats: u32, listed: bool) -> World {
    let open = OpenWorld {
        terms: Some(terms(seats, listed, "duel")),
        ..opening("wreck", &format!("match:{code}"))
    };
    db.load(db.call(open).await.world.unwrap().id).await.0
}

pub async fn reserve(db: &Db, player: Claim, target: Target) -> SeatReserved {
    db.call(ReserveSeat {
        character: player.character,
        maps: vec!["wreck".into()],
        target: Some(target),
    })
    .await
}

async fn gets_seat(db: &Db, player: Claim, world: World) -> bool {
    let reserved = reserve(db, player, Target::World(world.id)).await;
    reserved.world == world.id && !reserved.full
}

/// Each match's id and open seats.
async fn search(db: &Db, mode: &str, open_seats: u32) -> Vec<(u64, u32)> {
    let find = FindMatches {
        maps: vec!["harbor".into(), "wreck".into()],
        attributes: terms(0, true, mode).attributes,
        open_seats,
    };
    let found = db.call(find).await.matches.into_iter();
    found.map(|it| (it.world, it.open_seats)).collect()
}

async fn of_many_who_race_through_two_dbmgrs_as_many_get_seats_as_there_are(db: Db) {
    let (mut duel, other) = (open(&db, "A", 3, true).await, db.another().await);
    let mut players = Vec::new();
    for number in 0..12 {
        players.push(db.player(&format!("p{number}")).await);
    }
    let racers = players.iter().zip([&db, &other].into_iter().cycle());
    let seated = join_all(racers.map(|(&player, db)| gets_seat(db, player, duel))).await;
    assert_eq!(seated.iter().filter(|&&it| it).count(), 3);

    let verdicts = db.commit(&mut duel, players).await;
    let granted = verdicts
        .iter()
        .map(|it| it.result() == verdict::Result::Granted);
    assert_eq!(granted.collect::<Vec<_>>(), seated);
}

async fn a_group_gets_all_its_seats_or_none_in_any_world(db: Db) {
    let (mut harbor, capacity, mut players) = (db.world("harbor").await, 3, Vec::new());
    for number in 0..5 {
        let player = db.player(&format!("p{number}")).await;
        players.push(Claim { capacity, ..player });
    }
    let reserving = |group: &[Claim]| ReserveGroupSeats {
        world: harbor.id,
        characters: group.iter().map(|it| it.character).collect(),
        capacity,
    };
    let (first, second) = (reserving(&players[3..]), reserving(&players[..2]));
    assert!(!db.call(first.clone()).await.full && !db.call(first).await.full);
    assert!(db.call(second).await.full);

    let verdicts = db.commit(&mut harbor, players).await;
    let granted = verdicts
        .iter()
        .map(|it| it.result() == verdict::Result::Granted);
    assert_eq!(Vec::from_iter(granted), [true, false, false, true, true]);
}

async fn a_reserved_seat_is_kept_until_it_expires_or_is_given_up(db: Db) {
    let (mut one, two) = (open(&db, "A", 1, true).await, open(&db, "B", 1, true).await);
    let (ada, bob) = (db.player("ada").await, db.player("bob").await);
    assert!(gets_seat(&db, ada, one).await && gets_seat(&db, ada, one).await);
    assert_eq!(db.claim(&mut one, bob).await, verdict::Result::NoSeat);
    assert!(gets_seat(&db, ada, two).await && gets_seat(&db, bob, one).await);

    let clock = &db.dbmgr.node().clock;
    clock.set(clock.unix_time() + RESERVATION);
    let mut harbor = db.world("harbor").await;
    db.enter(&mut harbor, bob).await;
    db.release(&mut harbor, bob, one.id).await;
    assert!(gets_seat(&db, ada, one).await);
    db.enter(&mut one, ada).await;
    assert_eq!(db.claim(&mut one, bob).await, verdict::Result::NoSeat);
    assert_eq!(db.whereabouts(bob).await.destination, 0);

    let swap = db.commit(&mut one, (release(ada, 0), bob)).await;
    assert_eq!(swap[0].result(), verdict::Result::Granted);
}

async fn a_private_match_is_reached_by_its_code_alone(db: Db) {
    let (secret, ada) = (open(&db, "A", 2, false).await, db.player("ada").await);
    let dungeon = db.world("wreck").await;
    assert_eq!(search(&db, "duel", 0).await, []);
    for target in [
        Target::World(secret.id),
        Target::World(dungeon.id),
        Target::Code("B".into()),
    ] {
        assert_eq!(reserve(&db, ada, target).await, SeatReserved::default());
    }
    let by_code = async || reserve(&db, ada, Target::Code("A".into())).await.world;
    assert_eq!(by_code().await, secret.id);
    db.close(secret).await;
    assert_eq!(by_code().await, 0);
}

async fn a_search_goes_by_attributes_and_seats_as_last_committed(db: Db) {
    let (mut full, mut large) = (open(&db, "A", 1, true).await, open(&db, "B", 4, true).await);
    let small = open(&db, "C", 2, true).await;
    db.enter(&mut full, db.player("ada").await).await;
    assert!(gets_seat(&db, db.player("bob").await, large).await);
    assert_eq!(
        search(&db, "duel", 0).await,
        [(small.id, 2), (large.id, 3), (full.id, 0)]
    );
    assert_eq!(search(&db, "duel", 3).await, [(large.id, 3)]);

    let race = Some(terms(2, true, "race"));
    let mut commit = large.next(());
    commit.ledger.get_or_insert_default().terms = race.clone();
    db.call(commit).await;
    assert_eq!(search(&db, "race", 1).await, [(large.id, 1)]);
    assert_eq!(db.load(large.id).await.1.world.unwrap().terms, race);
}

//! Each scripted fault really happens, and a payment outlives it.

use evershard::{
    channels::*,
    client::{Event, WorldEvent},
    prelude::*,
    sim::Moment,
};

use super::*;

/// Ada and Bob are in one world, and log out afterwards.
fn with_two_players(test: impl AsyncFnOnce(&Cluster, &Client)) {
    script(async |cluster| {
        let (ada, bob) = (join(cluster, "ada").await, join(cluster, "bob").await);
        test(cluster, &ada).await;
        cluster.heal();
        let _ = tokio::join!(ada.log_out(), bob.log_out());
    });
}

fn saved_credits(cluster: &Cluster) -> Vec<u64> {
    let saved = cluster.saved();
    let wallets = saved
        .characters()
        .filter_map(|it| it.get::<Wallet>("wallet"));
    wallets.map(|wallet| wallet.credits).collect()
}

#[test]
fn a_frozen_space_stands_still_and_then_goes_on() {
    with_two_players(async |cluster, ada| {
        let space = cluster.space_of(ada.world()).unwrap();
        cluster.inject(Fault::Freeze(space));
        ada.start_giving("bob", 30);
        sleep(SECOND * 4 / 5).await;
        assert!(!saved_credits(cluster).contains(&70));
        cluster.end(&Fault::Freeze(space));
        ada.next_rpc::<Gave>().await.unwrap();
        assert_eq!(cluster.space_of(ada.world()), Some(space));
    });
}

/// Whether Ada has a fresh view a second after the fault. Every timeout for silence is longer.
async fn is_back_in_a_second(cluster: &Cluster, ada: &Client, fault: Fault) -> bool {
    let entered = async || loop {
        if let Event::World(WorldEvent::Entered { .. }) = ada.next_event().await.unwrap() {
            return;
        }
    };
    sleep(7 * SECOND).await;
    ada.take_events().for_each(drop);
    // So that her client sends something.
    ada.call(&Stop {}).unwrap();
    cluster.inject(fault.clone());
    let is_back = tokio::time::timeout(SECOND, entered()).await.is_ok();
    sleep(5 * SECOND).await;
    cluster.end(&fault);
    is_back
}

#[test]
fn a_killed_space_is_replaced_on_evidence_and_a_silent_one_only_after_its_timeout() {
    with_two_players(async |cluster, ada| {
        let space = || cluster.space_of(ada.world()).unwrap();
        assert!(is_back_in_a_second(cluster, ada, Fault::Kill(space())).await);
        assert!(!is_back_in_a_second(cluster, ada, Fault::Crash(space())).await);
        assert_eq!(ada.stats().resumes, 0);
    });
}

#[test]
fn a_killed_gateways_client_goes_to_its_standby_without_asking_discovery() {
    with_two_players(async |cluster, ada| {
        (0..2).for_each(|number| cluster.inject(Fault::Crash(Machine::Appmgr(number))));
        let mut replaced = 0;
        for game in [0, 1].map(Machine::Game) {
            replaced += u64::from(is_back_in_a_second(cluster, ada, Fault::Kill(game)).await);
        }
        assert!(
            replaced > 0 && replaced == ada.stats().resumes,
            "{replaced}"
        );
    });
}

#[test]
fn a_commit_that_lands_as_its_space_dies_is_applied_once() {
    with_two_players(async |cluster, ada| {
        let first = cluster.next(Moment::Commit).await;
        ada.start_giving("bob", 30);
        while saved_credits(cluster) != [70, 130] {
            sleep(MILLISECOND).await;
        }
        cluster.inject(Fault::Crash(first.caller));
        sleep(4 * SECOND).await;
        assert_eq!(ada.credits(), Some(70));
        let space = cluster.space_of(first.world.unwrap());
        assert!(space.is_some_and(|space| space != first.caller));
        assert_eq!(saved_credits(cluster), [70, 130]);
    });
}

#[test]
fn a_letter_arrives_once_though_both_spaces_die_and_the_store_loses_answers() {
    with_two_players(async |cluster, ada| {
        let posted = || cluster.saved().letters::<Payment>().count();
        let harbor = ada.world();
        ada.enter("belt", "").await.unwrap();
        cluster.inject(Fault::LostStoreAnswers);
        ada.start_giving("bob", 30);
        for (world, letters) in [(ada.world(), 1), (harbor, 0)] {
            while posted() != letters {
                sleep(MILLISECOND).await;
            }
            let space = cluster.space_of(world).unwrap();
            cluster.inject(Fault::Crash(space));
            sleep(MILLISECOND).await;
            cluster.end(&Fault::Crash(space));
        }
        sleep(10 * SECOND).await;
        assert_eq!((saved_credits(cluster), posted()), (vec![70, 130], 0));
    });
}

#[test]
fn a_receipt_waits_while_the_stores_answers_cannot_arrive() {
    with_two_players(async |cluster, ada| {
        for dbmgr in [0, 1].map(Machine::Dbmgr) {
            cluster.inject(Fault::OneWayPartition(Machine::Store, dbmgr));
        }
        ada.start_giving("bob", 30);
        sleep(5 * SECOND).await;
        assert!(!ada.was_told_of_a_payment());
        cluster.heal();
        ada.next_rpc::<Gave>().await.unwrap();
        assert_eq!(saved_credits(cluster), [70, 130]);
    });
}

#[test]
fn a_client_resumes_after_the_games_clocks_have_jumped_ahead() {
    with_two_players(async |cluster, ada| {
        for game in [0, 1].map(Machine::Game) {
            cluster.inject(Fault::ClockSkew(game, 300));
        }
        ada.cut_link();
        while ada.next_event().await.expect("it resumes") != Event::Resumed {}
    });
}

#[test]
fn a_channel_reaches_its_own_space_while_the_directory_hangs() {
    fn listen(new: Query<Entity, Added<Character>>, mut commands: Commands) {
        for character in &new {
            (commands.entity(character)).insert(Listening::to([Channel::named("all")]));
        }
    }
    fn publish(mut calls: MessageReader<Call<Payment>>, mut channels: Channels) {
        for call in calls.read() {
            channels.publish(&Channel::named("all"), **call).unwrap();
        }
    }
    fn show(mut heard: MessageReader<Heard<Payment>>, mut rpcs: Rpcs) {
        heard.read().for_each(|it| rpcs.send(To::Everyone, **it));
    }
    let game = ships().plugin("echo", |app: &mut App| {
        (app.accept::<Payment>().hear::<Payment>()).add_systems(Update, (listen, publish, show));
    });
    let report = TestCluster::new(&game).bots(0).script(1, async |cluster| {
        let ada = join(cluster, "ada").await;
        cluster.inject(Fault::Freeze(Machine::Directory));
        for credits in [1, 2] {
            ada.call(&Payment { credits }).unwrap();
            sleep(SECOND / 5).await;
        }
        let heard = ada.take_events().filter_map(|it| it.rpc::<Payment>());
        assert_eq!(heard.count(), 2);
        cluster.heal();
        ada.log_out().await.unwrap();
    });
    report.assert_passed();
}

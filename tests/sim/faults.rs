//! Each scripted fault really happens, and a payment outlives it.

use std::time::Duration;

use evershard::{
    channels::*,
    client::{Client, Event, View},
    prelude::{
        Added, App, Call, Character, Commands, Entity, MessageReader, Query, ReplicationAppExt,
        Rpcs, To, Update,
    },
    sim::{Cluster, Fault, Machine, Moment, TestCluster, sleep},
};

use crate::game::{
    protos::{Gave, Give, Payment, Wallet},
    ships,
};

const SECOND: Duration = Duration::from_secs(1);

/// Ada and Bob are in one world, and log out afterwards.
fn with_two_players(script: impl AsyncFnOnce(&Cluster, &Client)) {
    let report = TestCluster::new(&ships())
        .bots(0)
        .script(1, async |cluster| {
            let (ada, bob) = (
                cluster.join("ada").await.unwrap(),
                cluster.join("bob").await.unwrap(),
            );
            script(cluster, &ada).await;
            cluster.heal();
            let _ = tokio::join!(ada.log_out(), bob.log_out());
        });
    report.assert_passed();
}

fn pay(ada: &Client) {
    let to = "bob".into();
    ada.call(&Give { to, credits: 30 }).unwrap();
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
        let space = cluster.space_of(ada.view(View::world)).unwrap();
        cluster.inject(Fault::Freeze(space));
        pay(ada);
        sleep(SECOND * 4 / 5).await;
        assert!(!saved_credits(cluster).contains(&70));
        cluster.end(&Fault::Freeze(space));
        ada.next_rpc::<Gave>().await.unwrap();
        assert_eq!(cluster.space_of(ada.view(View::world)), Some(space));
    });
}

#[test]
fn a_commit_that_lands_as_its_space_dies_is_applied_once() {
    with_two_players(async |cluster, ada| {
        let first = cluster.next(Moment::Commit).await;
        pay(ada);
        while saved_credits(cluster) != [70, 130] {
            sleep(Duration::from_millis(1)).await;
        }
        cluster.inject(Fault::Crash(first.caller));
        let has_paid =
            |view: &View| view.me().and_then(|me| me.get()) == Some(Wallet { credits: 70 });
        sleep(4 * SECOND).await;
        assert!(ada.view(has_paid));
        assert!(
            cluster
                .space_of(first.world.unwrap())
                .is_some_and(|space| space != first.caller)
        );
        assert_eq!(saved_credits(cluster), [70, 130]);
    });
}

#[test]
fn a_letter_arrives_once_though_both_spaces_die_and_the_store_loses_answers() {
    with_two_players(async |cluster, ada| {
        let until = async |is_done: &dyn Fn() -> bool| {
            while !is_done() {
                sleep(Duration::from_millis(1)).await;
            }
        };
        let posted = || cluster.saved().letters::<Payment>().count();
        let harbor = ada.view(View::world);
        ada.enter("belt", "").await.unwrap();
        cluster.inject(Fault::LostStoreAnswers);
        pay(ada);
        for (world, letters) in [(ada.view(View::world), 1), (harbor, 0)] {
            until(&|| posted() == letters).await;
            let space = cluster.space_of(world).unwrap();
            cluster.inject(Fault::Crash(space));
            sleep(Duration::from_millis(1)).await;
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
        pay(ada);
        sleep(5 * SECOND).await;
        let mut events = std::iter::from_fn(|| ada.try_event());
        assert!(!events.any(|event: Event| event.rpc::<Gave>().is_some()));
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
        let ada = cluster.join("ada").await.unwrap();
        cluster.inject(Fault::Freeze(Machine::Directory));
        for credits in [1, 2] {
            ada.call(&Payment { credits }).unwrap();
            sleep(SECOND / 5).await;
        }
        let events = std::iter::from_fn(|| ada.try_event());
        assert_eq!(events.filter_map(|it| it.rpc::<Payment>()).count(), 2);
        cluster.heal();
        ada.log_out().await.unwrap();
    });
    report.assert_passed();
}

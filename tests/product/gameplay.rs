//! Vetoes, group teleports and followers, across a cluster and as the real clients see them.

use evershard::{
    client::{Account, Client, CloseReason, LogOutError, terminal},
    prelude::*,
};
use futures_util::future::join_all;

use crate::{
    game::protos::{CallDrone, Drone},
    scenario::{protos::*, *},
};

/// With this in its journal, a character can neither move nor log out.
const PINNED: u32 = 99;
/// These notes send the caller's group to a map.
const TO_CAVE: u32 = 100;
const TO_BOOTH: u32 = 200;

fn rules(app: &mut App) {
    fn pinned(character: EntityRef<'_>, _: &World) -> Option<&'static str> {
        let entries = &character.get::<Journal>()?.entries;
        (entries.last() == Some(&PINNED)).then_some("you are pinned down")
    }
    fn gather(
        mut calls: MessageReader<Call<Note>>,
        all: Query<(Entity, &Name), With<Character>>,
        mut control: ResMut<WorldControl>,
    ) {
        for call in calls.read().filter(|call| call.entry >= TO_CAVE) {
            // Those whose names start as the caller's does are its group.
            let initial = |entity| all.get(entity).unwrap().1.name.chars().next();
            let group = all
                .iter()
                .filter(|(it, _)| initial(*it) == initial(call.caller));
            let map = if call.entry == TO_BOOTH {
                "booth"
            } else {
                "cave"
            };
            control.teleport_group(group.map(|(it, _)| it), Destination::map(map).party("crew"));
        }
    }
    app.veto_move(pinned)
        .veto_logout(pinned)
        .add_systems(Update, gather);
}

fn with_rules(test: impl AsyncFnOnce(&mut Cluster)) {
    let mut config = two_spaces();
    (config
        .game_spec
        .catalog
        .insert(PluginSpec::new("rules", rules)))
    .unwrap();
    let _ = run(default_run(), config, test);
}

async fn join_many(cluster: &Cluster, initial: char, count: usize) -> Vec<Client> {
    let names = Vec::from_iter((0..count).map(|number| format!("{initial}-pilot{number}")));
    join_all(names.iter().map(|name| cluster.join(name))).await
}

fn in_cave(group: &[Client]) -> usize {
    group.iter().filter(|it| it.map() == "cave").count()
}

#[test]
fn a_client_takes_back_a_vetoed_move_and_is_told_of_a_vetoed_logout() {
    with_rules(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.note(PINNED).await;
        let start = ada.position();
        ada.steer(Point::new(0.0, 1.0)).unwrap();
        ada.play_for(SECOND).await;
        assert_eq!(ada.predicted_pose().map(|it| it.point()), start);

        assert_eq!(
            ada.log_out().await,
            Err(LogOutError::Vetoed("you are pinned down".into()))
        );
        ada.note(1).await;
        assert_eq!(ada.log_out().await, Ok(()));
    });
}

#[test]
fn the_terminal_client_prints_a_veto_and_reads_on() {
    with_rules(async |cluster| {
        let script = "call Note {\"entry\": 99}\nquit\nmove 3 3\nwait 1\n";
        let (options, mut output) = (terminal::Options::new(Account::guest()), Vec::new());
        let ended = terminal::run(
            &cluster.connector(),
            options,
            script.as_bytes(),
            &mut output,
        )
        .await;
        assert_eq!(
            ended.unwrap_err().to_string(),
            "cannot log out: you are pinned down"
        );
        let output = String::from_utf8(output).unwrap();
        let expected = "error: cannot log out: you are pinned down\nerror: MoveTo was refused: you are pinned down\n";
        assert!(output.contains(expected), "{output}");
    });
}

#[test]
fn another_character_is_no_way_out_but_a_kick_is() {
    with_rules(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.note(PINNED).await;
        ada.play_for(2 * SECOND).await;
        ada.take_views();
        cluster.kill_space_of(&ada).await;
        ada.fresh_view().await;
        let refused = cluster
            .connector()
            .play(account("ada"), Some("alt"))
            .await
            .unwrap_err();
        assert_eq!(refused.close_reason(), Some(CloseReason::TryAgain));
        assert!(
            refused.to_string().contains("you are pinned down"),
            "{refused}"
        );
        assert!(!ada.is_closed());

        let ada = cluster.join("ada").await;
        cluster
            .admin(r#"POST /kick {"name": "ada", "reason": "out"}"#)
            .await;
        assert_eq!(ada.closed().await.reason, CloseReason::Kicked);
    });
}

#[test]
fn a_shutdown_does_not_wait_for_a_veto() {
    with_rules(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.note(PINNED).await;
        cluster.restart().await;
        assert_eq!(cluster.held().await, 0);
    });
}

#[test]
fn groups_and_loners_that_race_for_five_seats_never_split_a_group_or_overfill_the_dungeon() {
    for head_start in [0, 2, 4] {
        with_rules(async |cluster| {
            let (red, blue) = (
                join_many(cluster, 'r', 3).await,
                join_many(cluster, 'b', 3).await,
            );
            let loners = join_many(cluster, 'l', 3).await;
            let groups = async {
                sleep(MILLISECOND * 25 * head_start).await;
                join_all([&red[0], &blue[0]].map(|it| it.note(TO_CAVE))).await
            };
            tokio::join!(
                groups,
                join_all(loners.iter().map(|it| it.enter("cave", "crew")))
            );
            sleep(2 * SECOND).await;
            let counts = [&red, &blue, &loners].map(|it| in_cave(it));
            assert!(
                [[3, 0, 2], [0, 3, 2], [0, 0, 3]].contains(&counts),
                "{counts:?}"
            );
            assert!(head_start > 0 || counts[2] == 2, "{counts:?}");
        });
    }
}

#[test]
fn a_group_gets_a_copy_of_a_public_map_that_has_room_for_all() {
    with_rules(async |cluster| {
        let ada = cluster.join_at("ada", "booth", "").await;
        let pair = join_many(cluster, 'p', 2).await;
        pair[0].note(TO_BOOTH).await;
        eventually(async || pair.iter().all(|it| it.map() == "booth"), true).await;
        assert!(pair[0].world() == pair[1].world() && pair[0].world() != ada.world());
    });
}

#[test]
fn a_follower_comes_through_a_crash_and_a_world_that_lacks_its_plugin() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let drones = || ada.view(|view| Vec::from_iter(view.all::<Drone>().map(|(it, _)| it.id())));
        ada.call(&CallDrone {}).unwrap();
        eventually(async || drones().len(), 1).await;
        let launched = drones();
        ada.enter("gallery", "").await.unwrap();
        ada.play_for(2 * SECOND).await;
        assert_eq!(drones(), []);
        ada.take_views();
        cluster.kill_space_of(&ada).await;
        ada.fresh_view().await;
        ada.enter("cave", "").await.unwrap();
        eventually(async || drones(), launched).await;
    });
}

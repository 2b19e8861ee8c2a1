//! An operator's mistakes: wrong assets, a wrong database, wrong clocks, and a restore.

use evershard::client::{CallOutcome, View};

use super::*;

const DAY: i32 = 86_400;

fn saved_mines(cluster: &Cluster) -> usize {
    cluster.saved().in_worlds::<Mine>("mine").count()
}

/// Returns once the mine is saved.
async fn lay_mine(cluster: &Cluster, client: &Client) {
    let (before, call) = (saved_mines(cluster), client.call(&LayMine {}).unwrap());
    assert_eq!(client.outcome(call).await.unwrap(), CallOutcome::Applied);
    eventually(async || saved_mines(cluster) > before, true).await;
}

#[test]
fn a_dungeon_outlives_its_space_while_no_other_node_has_its_map() {
    let timeline = script(async |cluster| {
        for machine in [Machine::Appmgr(0), Machine::Appmgr(1), Machine::Space(1)] {
            cluster.inject(Fault::OtherAssets(machine));
        }
        // So that she begins on the space that has the map.
        cluster.inject(Fault::Crash(Machine::Space(1)));
        sleep(3 * SECOND).await;
        let ada = join(cluster, "ada").await;
        cluster.end(&Fault::Crash(Machine::Space(1)));
        ada.enter("wreck", "").await.unwrap();
        let wreck = ada.world();
        lay_mine(cluster, &ada).await;

        let crash = Fault::Crash(Machine::Space(0));
        cluster.suffer(crash, 15 * SECOND).await;

        eventually(async || cluster.space_of(wreck), Some(Machine::Space(0))).await;
        sleep(SECOND).await;
        assert_eq!((ada.world(), ada.mines()), (wreck, 1));
        ada.log_out().await.unwrap();
    });
    assert!(timeline.contains("maps differ from those of the rest other=space-0"));
}

#[test]
fn a_dbmgr_of_another_store_is_refused_even_while_no_other_runs() {
    let timeline = script(async |cluster| {
        let ada = join(cluster, "ada").await;
        cluster.inject(Fault::OtherStore(Machine::Dbmgr(0)));
        let outage = cluster.suffer(Fault::Crash(Machine::Dbmgr(1)), 8 * SECOND);
        let (_, early) = tokio::join!(outage, cluster.join("bob"));
        assert!(early.is_err());

        sleep(2 * SECOND).await;
        let bob = join(cluster, "bob").await;
        lay_mine(cluster, &ada).await;
        assert_eq!(cluster.saved().characters().count(), 2);
        let _ = tokio::join!(ada.log_out(), bob.log_out());
    });
    let refusal = timeline
        .lines()
        .find(|line| line.contains("dbmgr-0    exits"));
    assert!(
        refusal.is_some_and(|it| it.contains("store is 2") && it.contains("store 1")),
        "{timeline}"
    );
}

#[test]
fn after_a_restore_an_old_ticket_opens_its_own_character_or_none() {
    script(async |cluster| {
        let ada = join(cluster, "ada").await;
        lay_mine(cluster, &ada).await;
        cluster.inject(Fault::Restore);
        let bob = join(cluster, "bob").await;
        lay_mine(cluster, &bob).await;
        let away = Fault::Isolate(cluster.machine_of("bob"));
        cluster.inject(away.clone());

        cluster.end(&Fault::Restore);
        sleep(5 * SECOND).await;
        let cyd = join(cluster, "cyd").await;
        assert_eq!(cyd.view(View::my_id), bob.view(View::my_id));
        cluster.end(&away);

        assert_eq!(bob.closed().await.reason, CloseReason::CharacterRefused);
        assert_eq!((saved_mines(cluster), ada.stats().resumes), (1, 1));
        for client in [ada, cyd] {
            lay_mine(cluster, &client).await;
            client.log_out().await.unwrap();
        }
    });
}

#[test]
fn clients_resume_on_gateways_whose_clocks_are_days_apart() {
    script(async |cluster| {
        let games = [Machine::Game(0), Machine::Game(1)];
        cluster.inject(Fault::ClockSkew(games[0], 30 * DAY));
        cluster.inject(Fault::ClockSkew(games[1], -DAY));
        cluster.inject(Fault::ClockSkew(Machine::Dbmgr(0), DAY));
        let ada = join(cluster, "ada").await;

        // Whichever she begins on, she moves both ways, and with tickets that were renewed.
        for game in [games[0], games[1], games[0]] {
            cluster.suffer(Fault::Crash(game), 12 * SECOND).await;
            lay_mine(cluster, &ada).await;
            sleep(2 * SECOND).await;
        }
        assert!(ada.stats().resumes >= 2);
        ada.log_out().await.unwrap();
    });
}

//! Time, randomness and the network are all handed in, so a whole cluster repeats from a seed.

use evershard::{client::Impairment, sim::Report};
use tracing::{Level, info};

use crate::scenario::*;

fn play(seed: u64) -> Report {
    let jittery = Impairment::default()
        .latency(20 * MILLISECOND)
        .jitter(10 * MILLISECOND);
    let mut settings = default_run();
    (settings.seed, settings.log_level) = (seed, Level::TRACE);
    run(settings, two_spaces(), async |cluster| {
        let (ada, bob) = tokio::join!(cluster.join_over("ada", jittery), cluster.join("bob"));
        ada.walk_to(3.5, 6.5).await;
        bob.give("ada", 7).await;
        for player in [ada, bob] {
            player.enter("cave", "crew").await.unwrap();
            player.log_out().await.unwrap();
            (player.take_events()).for_each(|event| info!(?event, "a client saw"));
        }
        cluster.restart().await;
    })
}

#[test]
fn every_role_from_login_to_logout_does_the_same_again_from_the_same_seed() {
    let reports = [1, 1, 2].map(play);
    let [first, again, other] = reports.each_ref().map(Report::timeline);

    for role in ["login", "game", "space", "appmgr", "dbmgr"] {
        assert!(first.contains(&format!("  {role}-")), "{role} is missing");
    }
    for (first, again) in first.lines().zip(again.lines()) {
        assert_eq!(first, again);
    }
    assert_eq!(first.len(), again.len());
    assert_eq!(reports[0].trace_hash, reports[1].trace_hash);
    assert!(first != other, "the seed makes no difference");
}

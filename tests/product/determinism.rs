//! Time, randomness and the network are all handed in, so a whole cluster repeats from a seed.

use std::time::Duration;

use evershard::client::Impairment;
use tracing::trace;

use crate::scenario::{Player, seeded_scenario, trace::record};

fn trace_of(seed: u64) -> String {
    let link = Impairment::default()
        .latency(Duration::from_millis(20))
        .jitter(Duration::from_millis(10));
    record(|| {
        seeded_scenario(seed, async |cluster| {
            let (ada, bob) = tokio::join!(cluster.join_over("ada", link), cluster.join("bob"));
            ada.walk_to(3.5, 6.5).await;
            bob.give("ada", 7).await;
            for player in [ada, bob] {
                player.enter("cave", "crew").await.unwrap();
                player.log_out().await.unwrap();
                while let Some(event) = player.try_event() {
                    trace!(?event, "a client saw");
                }
            }
            cluster.restart().await;
        });
    })
}

#[test]
fn every_role_from_login_to_logout_does_the_same_again_from_the_same_seed() {
    let (first, again, other) = (trace_of(1), trace_of(1), trace_of(2));

    for role in ["login", "game", "space", "appmgr", "dbmgr"] {
        let span = format!("role=\"{role}\"");
        assert!(
            first.contains(&span),
            "{role} is not in the trace:\n{first}"
        );
    }
    for (first, again) in first.lines().zip(again.lines()) {
        assert_eq!(first, again);
    }
    assert_eq!(first.len(), again.len());
    assert!(first != other, "the seed makes no difference");
}

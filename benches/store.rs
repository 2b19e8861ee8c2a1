//! What walking characters, committed every second, cost a real dbmgr and a real PostgreSQL. This
//! process stands in for their worlds. It needs Linux, `redis-server` and PostgreSQL.
//!
//! `cargo bench --bench store [-- CHARACTERS [SECONDS [WORLDS]]]` prints a line of JSON for when
//! only positions change, and one for when every character also starts a new walk each second.

#[cfg(target_os = "linux")]
#[path = "store/servers.rs"]
mod servers;
#[cfg(target_os = "linux")]
#[path = "store/world.rs"]
mod world;

#[cfg(not(target_os = "linux"))]
fn main() {
    panic!("this benchmark needs Linux");
}

#[cfg(target_os = "linux")]
#[tokio::main]
async fn main() -> anyhow::Result<()> {
    use std::time::Instant;

    use futures_util::future::try_join_all;

    use crate::{servers::Servers, world::World};

    /// The first commits insert the rows that later ones update.
    const WARM_UP_SECONDS: u32 = 3;

    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    let [characters, seconds, worlds] =
        [5000_u32, 20, 1].map(|default| numbers.next().unwrap_or(default));
    anyhow::ensure!(
        seconds > 0 && worlds > 0,
        "SECONDS and WORLDS must be 1 or more"
    );
    let servers = Servers::start()?;
    let caller = servers.caller().await?;
    let mut opened = Vec::new();
    for index in 0..worlds {
        let players = (index..characters).step_by(worlds as usize);
        opened.push(World::open(&caller, index, worlds, players).await?);
    }
    servers.make_durable();
    let mut play = async |seconds, new_walks| {
        try_join_all((opened.iter_mut()).map(|world| world.play(seconds, new_walks))).await
    };
    play(WARM_UP_SECONDS, true).await?;
    for new_walks in [false, true] {
        let (before, start) = (servers.cpu_seconds()?, Instant::now());
        let slowest = play(seconds, new_walks).await?.into_iter().max();
        let (after, elapsed) = (servers.cpu_seconds()?, start.elapsed().as_secs_f64());
        // Per commit rather than per second that passed, so that falling behind is not a saving.
        let [dbmgr, postgres] = [0, 1].map(|it| (after[it] - before[it]) / f64::from(seconds));
        let report = serde_json::json!({
            "new_walks": new_walks,
            "dbmgr_cores": dbmgr,
            "postgres_cores": postgres,
            "commits_per_second": f64::from(seconds * worlds) / elapsed,
            "slowest_commit_ms": slowest.unwrap_or_default().as_secs_f64() * 1e3,
        });
        println!("{report}");
    }
    for world in opened {
        world.check_saved().await?;
    }
    Ok(())
}

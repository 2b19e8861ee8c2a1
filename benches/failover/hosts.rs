//! What a successor costs, and how long players wait when their host ends.
//!
//! `cargo bench --bench failover -- hosts [PLAYERS [ROUNDS [SECONDS]]]`

use std::{collections::VecDeque, time::Instant};

use rustix::process::Signal;

use crate::{
    crowd::{Crowd, Report},
    support::{Process, Server, Terminal, dev, json_command},
};

const SUCCESSORS: usize = 2;
const ENDINGS: [(&str, Signal); 3] = [
    ("killed", Signal::KILL),
    ("quitting", Signal::TERM),
    // Like a machine that has lost power, it refuses no packet.
    ("silent", Signal::STOP),
];

pub async fn measure(players: usize, rounds: usize, seconds: usize) {
    let data = tempfile::tempdir().unwrap();
    let first = Server::start(dev(data.path()).arg("--successors"));
    let mut successors = VecDeque::from_iter((0..SUCCESSORS).map(|_| successor(&first.url)));

    let bots = format!("bots {} --count {players} --seconds {seconds}", first.url);
    let (before, began) = (traffic(&first), Instant::now());
    assert!(json_command(&bots).output().unwrap().status.success());
    let bytes = (traffic(&first) - before) / SUCCESSORS as f64;
    let rate = bytes / began.elapsed().as_secs_f64() / 1000.0;
    println!("a successor, with {players} of the game's bots: {rate:.1} KB/s, both ways together");

    let crowd = Crowd::join(&first.url, players).await;
    println!("{players} players in one world, and {SUCCESSORS} successors");
    let mut host = first.process;
    for (name, signal) in ENDINGS {
        let mut report = Report::default();
        for _ in 0..rounds {
            report += crowd.recover_from(|| host.signal(signal)).await;
            host = successors.pop_front().expect("each is replaced");
            let hosting = host.event("hosting");
            successors.push_back(successor(hosting["url"].as_str().unwrap()));
        }
        println!("{rounds} {name} hosts: {report}");
    }
}

fn successor(url: &str) -> Process {
    Terminal::start(&mut json_command(&format!(
        "client {url} --guest --successor"
    )))
    .process
}

fn traffic(host: &Server) -> f64 {
    let (_, metrics) = host.get("/metrics");
    let total = |line: &str| line.split_once("successor_bytes_total ")?.1.parse().ok();
    metrics.lines().find_map(total).expect("it has the metric")
}

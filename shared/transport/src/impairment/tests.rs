use std::time::Duration;

use super::{Impairment, Pipe};

const SENT: u64 = 10_000;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Sends 100 bytes every 10 ms. Gives the time of sending and of arrival, in order of arrival.
fn carry(seed: u64, impair: impl FnOnce(&mut Impairment)) -> Vec<(Duration, Duration)> {
    let mut impairment = Impairment::default();
    impair(&mut impairment);
    let mut pipe = Pipe::new(impairment, seed);
    for now in (0..SENT).map(|n| ms(10 * n)) {
        pipe.push(now, 100, now);
    }
    std::iter::from_fn(|| pipe.next_due().map(|due| (pipe.pop(due).unwrap(), due))).collect()
}

#[test]
fn the_default_delivers_everything_at_once() {
    let arrivals = carry(1, |_| {});
    assert_eq!(arrivals.len() as u64, SENT);
    assert!(arrivals.iter().all(|(sent, arrived)| sent == arrived));
}

#[test]
fn jitter_varies_the_delay_but_keeps_the_order() {
    let arrivals = carry(1, |link| (link.latency, link.jitter) = (ms(50), ms(30)));
    let delays = || arrivals.iter().map(|&(sent, arrived)| arrived - sent);
    assert!((ms(50)..ms(55)).contains(&delays().min().unwrap()));
    assert!((ms(75)..=ms(80)).contains(&delays().max().unwrap()));
    assert!(arrivals.is_sorted());
}

#[test]
fn loss_and_duplication_take_their_shares() {
    assert!((6_800..7_200).contains(&carry(1, |link| link.loss = 0.3).len()));
    assert!((10_800..11_200).contains(&carry(1, |link| link.duplication = 0.1).len()));
    assert!(carry(1, |link| link.loss = 1.0).is_empty());
}

#[test]
fn reordering_lets_later_packets_pass_and_loses_none() {
    let arrivals = carry(1, |link| link.reordering = 0.1);
    let passed = arrivals.windows(2).filter(|pair| pair[0].0 > pair[1].0);
    assert!((700..1_100).contains(&passed.count()));
    assert_eq!(arrivals.len() as u64, SENT);
}

#[test]
fn what_exceeds_the_bandwidth_is_lost_after_a_bounded_wait() {
    let arrivals = carry(1, |link| link.bandwidth = Some(2_000));
    assert!((2_000..2_010).contains(&arrivals.len()));
    assert!(arrivals.iter().all(|&(sent, due)| due - sent <= ms(300)));
    assert!(carry(1, |link| link.bandwidth = Some(0)).is_empty());
}

#[test]
fn the_seed_decides_each_fate() {
    let bad = |link: &mut Impairment| (link.jitter, link.loss) = (ms(30), 0.2);
    assert_eq!(carry(7, bad), carry(7, bad));
    assert_ne!(carry(7, bad), carry(8, bad));
}

#[test]
fn a_pipe_that_nobody_empties_fills_up() {
    let mut pipe = Pipe::new(Impairment::default(), 1);
    let taken = (0..20_000).filter(|_| pipe.push(ms(1), 1, ())).count();
    assert_eq!(taken, 16_384);
    assert_eq!(pipe.pop(ms(0)), None);
}

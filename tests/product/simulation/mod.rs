//! `TestCluster`: a few seeds, each kind of fault, and the bugs that seeds have found.

mod checkers;
mod faults;
mod hosts;
mod market;
mod misconfiguration;
mod regions;
mod regressions;
mod seeds;
mod tables;

use evershard::{
    client::{Client, CloseReason},
    sim::{Cluster, Fault, Machine, Report, TestCluster, sleep},
};

use crate::{
    game::{protos::*, ships},
    scenario::{ClientExt, MILLISECOND, SECOND, eventually},
};

/// Runs a script on the sample game, with no bots. The run must pass.
#[track_caller]
fn script(script: impl AsyncFnOnce(&Cluster)) -> String {
    let report = TestCluster::new(&ships()).bots(0).script(1, script);
    report.assert_passed();
    report.timeline()
}

async fn join(cluster: &Cluster, name: &str) -> Client {
    cluster.join(name).await.unwrap()
}

//! Compares the nodes' maps, and tells the operator of those that differ.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use evershard_protocol::{
    ids::NodeId,
    proto::node::{Lease, Role},
};
use tokio::time::sleep;
use tracing::{info, warn};

use super::{map_index::MapIndex, map_versions::most_common, placement::Placement};

const INTERVAL: Duration = Duration::from_secs(1);
/// What a node counts as having of a map that it lacks.
const ABSENT: u64 = 0;

/// For each node that differs from most, the maps that it lacks, has extra, or has another version of.
pub type Differences = BTreeMap<NodeId, Vec<String>>;

/// Also keeps the index of maps up to date.
pub fn start(placement: Arc<Placement>) {
    placement.node.clone().spawn(async move {
        let mut reported = Differences::new();
        loop {
            let mut leases = placement.spaces.leases().await;
            placement.maps.update(&leases);
            if let Ok(appmgrs) = placement.node.directory.leases(Role::Appmgr).await {
                leases.extend(appmgrs);
                let found = compare(&leases, &placement.maps);
                let gauge = &placement.metrics.nodes_with_other_maps;
                gauge.set(found.len() as i64);
                report(&reported, &found);
                reported = found;
            }
            sleep(INTERVAL).await;
        }
    });
}

pub fn compare(leases: &[Lease], index: &MapIndex) -> Differences {
    let hashes = leases.iter().filter_map(|lease| {
        let versions = lease.offer.as_ref()?.versions.iter();
        let hashes: BTreeMap<_, _> = versions.map(|map| (&map.name, map.hash)).collect();
        Some((NodeId(lease.node), hashes))
    });
    let nodes: Vec<_> = hashes.collect();
    let names: BTreeSet<_> = nodes.iter().flat_map(|(_, maps)| maps.keys()).collect();
    let mut differences = Differences::new();
    for &name in names {
        let hashes = (nodes.iter()).map(|(node, maps)| (*node, *maps.get(name).unwrap_or(&ABSENT)));
        let common = most_common(hashes.clone().map(|(_, hash)| hash), index.own_hash(name));
        for (node, _) in hashes.filter(|&(_, hash)| Some(hash) != common) {
            differences.entry(node).or_default().push(name.clone());
        }
    }
    differences
}

fn report(before: &Differences, now: &Differences) {
    let is_new = |&(node, maps): &_| before.get(node) != Some(maps);
    for (other, maps) in now.iter().filter(is_new) {
        warn!(%other, ?maps, "a node's maps differ from those of the rest");
    }
    if now.is_empty() && !before.is_empty() {
        info!("all nodes have the same maps again");
    }
}

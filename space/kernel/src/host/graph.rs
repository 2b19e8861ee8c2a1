//! A topological sort whose ties are broken by rank.

use std::{cmp::Reverse, collections::BinaryHeap};

#[derive(Default)]
pub(super) struct Graph {
    ranks: Vec<usize>,
    successors: Vec<Vec<usize>>,
}

impl Graph {
    /// Of the nodes that could come next, the one with the lowest rank does.
    pub fn add_node(&mut self, rank: usize) -> usize {
        self.ranks.push(rank);
        self.successors.push(Vec::new());
        self.ranks.len() - 1
    }

    pub fn add_edge(&mut self, from: usize, to: usize) {
        self.successors[from].push(to);
    }

    /// Returns every node in order, or else the nodes of one cycle.
    pub fn sort(&self) -> Result<Vec<usize>, Vec<usize>> {
        let mut blockers = vec![0_usize; self.ranks.len()];
        for &node in self.successors.iter().flatten() {
            blockers[node] += 1;
        }
        let entry = |node: usize| Reverse((self.ranks[node], node));
        let unblocked = (0..blockers.len()).filter(|&node| blockers[node] == 0);
        let mut ready: BinaryHeap<_> = unblocked.map(entry).collect();
        let mut order = Vec::with_capacity(blockers.len());
        while let Some(Reverse((_, node))) = ready.pop() {
            order.push(node);
            for &next in &self.successors[node] {
                blockers[next] -= 1;
                if blockers[next] == 0 {
                    ready.push(entry(next));
                }
            }
        }
        match blockers.iter().position(|&count| count > 0) {
            None => Ok(order),
            Some(blocked) => Err(self.cycle_behind(blocked, &blockers)),
        }
    }

    /// Every blocked node has a blocked predecessor, so walking backwards must repeat.
    fn cycle_behind(&self, mut node: usize, blockers: &[usize]) -> Vec<usize> {
        let mut path = Vec::new();
        loop {
            if let Some(start) = path.iter().position(|&seen| seen == node) {
                return path.drain(start..).rev().collect();
            }
            path.push(node);
            node = (0..blockers.len())
                .find(|&other| blockers[other] > 0 && self.successors[other].contains(&node))
                .expect("a blocked node has a blocked predecessor");
        }
    }
}

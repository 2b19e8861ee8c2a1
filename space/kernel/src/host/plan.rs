//! Merges the layouts of the running plugins into one order for each schedule.

use std::{collections::BTreeSet, sync::Arc};

use bevy_ecs::schedule::InternedScheduleLabel;

use super::{
    graph::Graph,
    layout::{Layout, Node},
    part::Part,
    running::RunningPlugin,
    schedule::{MergedSchedule, Step},
};

/// Describes the cycle that makes a plan impossible.
pub(super) struct Cycle(pub String);

pub(super) struct Plan {
    /// The plugins' names in running order, which is what [`Step::plugin`] counts in.
    pub plugins: Vec<String>,
    pub merged: Vec<MergedSchedule>,
}

impl Plan {
    pub fn new(plugins: Vec<&RunningPlugin>, order: &[String]) -> Result<Self, Cycle> {
        let plugins = order_plugins(plugins, order)?;
        let mut merged: Vec<MergedSchedule> = Vec::new();
        for layout in plugins.iter().flat_map(|plugin| &plugin.layouts) {
            if merged.iter().all(|each| each.label != layout.label) {
                merged.push(Merger::new(&plugins, layout.label).merge()?);
            }
        }
        let names = plugins.iter().map(|plugin| plugin.spec.name().to_owned());
        Ok(Self {
            plugins: names.collect(),
            merged,
        })
    }
}

fn order_plugins<'a>(
    mut plugins: Vec<&'a RunningPlugin>,
    order: &[String],
) -> Result<Vec<&'a RunningPlugin>, Cycle> {
    plugins.sort_by_cached_key(|plugin| {
        let name = plugin.spec.name();
        let rank = order.iter().position(|listed| listed == name);
        (rank.unwrap_or(usize::MAX), name.to_owned())
    });
    let mut graph = Graph::default();
    for rank in 0..plugins.len() {
        graph.add_node(rank);
    }
    for (earlier, later) in plugin_orderings(&plugins) {
        graph.add_edge(earlier, later);
    }
    let order = graph.sort().map_err(|cycle| {
        let names = cycle.iter().chain(cycle.first());
        let names = names.map(|&index| format!("`{}`", plugins[index].spec.name()));
        Cycle(format!(
            "of plugins: {}",
            names.collect::<Vec<_>>().join(" before ")
        ))
    })?;
    Ok(order.into_iter().map(|index| plugins[index]).collect())
}

fn plugin_orderings(plugins: &[&RunningPlugin]) -> Vec<(usize, usize)> {
    let all = 0..plugins.len();
    all.clone()
        .flat_map(|earlier| all.clone().map(move |later| (earlier, later)))
        .filter(|&(earlier, later)| plugins[later].spec.follows(&plugins[earlier].spec))
        .collect()
}

/// Where something begins and ends in the graph; for a system, the same place.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
}

/// The graph of one schedule. Plugins and sets are spans around their systems, so an ordering
/// passes through one that is empty.
struct Merger<'a> {
    plugins: &'a [&'a RunningPlugin],
    label: InternedScheduleLabel,
    graph: Graph,
    nodes: Vec<(Node, Span)>,
    /// Each edge with the plugin that asked for it.
    edges: Vec<(usize, usize, usize)>,
    /// Each system's place in the graph, with the earliest plugin that holds it.
    systems: Vec<(usize, Arc<Part>, usize)>,
    /// The starts of sets and of their members.
    memberships: Vec<(usize, usize)>,
    gates: Vec<(usize, Step)>,
}

impl<'a> Merger<'a> {
    fn new(plugins: &'a [&'a RunningPlugin], label: InternedScheduleLabel) -> Self {
        let mut merger = Self {
            plugins,
            label,
            graph: Graph::default(),
            nodes: Vec::new(),
            edges: Vec::new(),
            systems: Vec::new(),
            memberships: Vec::new(),
            gates: Vec::new(),
        };
        let spans: Vec<_> = plugins.iter().map(|_| merger.add_span()).collect();
        for (earlier, later) in plugin_orderings(plugins) {
            merger.add_edge(spans[earlier].end, spans[later].start, later);
        }
        for (index, plugin) in plugins.iter().enumerate() {
            if let Some(layout) = plugin.layouts.iter().find(|layout| layout.label == label) {
                merger.add_layout(layout, index, spans[index]);
            }
        }
        merger
    }

    fn add_layout(&mut self, layout: &Layout, plugin: usize, around: Span) {
        for share in &layout.systems {
            let node = Node::System(share.part.clone());
            // A shared system runs with its earliest plugin, and counts as done for the others.
            let place = self.find(&node).map(|span| span.start).unwrap_or_else(|| {
                let place = self.graph.add_node(1 + self.systems.len());
                self.nodes.push((
                    node,
                    Span {
                        start: place,
                        end: place,
                    },
                ));
                self.systems.push((place, share.part.clone(), plugin));
                self.add_edge(around.start, place, plugin);
                place
            });
            self.add_edge(place, around.end, plugin);
        }
        for (set, member) in &layout.members {
            let (set, member) = (self.span(set), self.span(member));
            self.add_edge(set.start, member.start, plugin);
            self.add_edge(member.end, set.end, plugin);
            self.memberships.push((set.start, member.start));
        }
        for (earlier, later) in &layout.orderings {
            let (earlier, later) = (self.span(earlier), self.span(later));
            self.add_edge(earlier.end, later.start, plugin);
        }
        for (set, share) in &layout.gates {
            if !self.gates.iter().any(|(_, gate)| share.holds(&gate.part)) {
                let set = self.span(set).start;
                let gate = self.step(&share.part, plugin, Vec::new());
                self.gates.push((set, gate));
            }
        }
    }

    fn find(&self, node: &Node) -> Option<Span> {
        let found = self.nodes.iter().find(|(known, _)| known == node);
        found.map(|&(_, span)| span)
    }

    fn span(&mut self, node: &Node) -> Span {
        self.find(node).unwrap_or_else(|| {
            let span = self.add_span();
            self.nodes.push((node.clone(), span));
            span
        })
    }

    /// Rank 0 passes a span's ends as soon as possible, so that they never decide a tie.
    fn add_span(&mut self) -> Span {
        let (start, end) = (self.graph.add_node(0), self.graph.add_node(0));
        self.graph.add_edge(start, end);
        Span { start, end }
    }

    fn add_edge(&mut self, from: usize, to: usize, plugin: usize) {
        self.graph.add_edge(from, to);
        self.edges.push((from, to, plugin));
    }

    fn step(&self, part: &Arc<Part>, plugin: usize, gates: Vec<usize>) -> Step {
        Step {
            part: part.clone(),
            plugin,
            plugin_name: self.plugins[plugin].spec.name().into(),
            gates,
        }
    }

    fn merge(self) -> Result<MergedSchedule, Cycle> {
        let order = self.graph.sort().map_err(|cycle| self.describe(&cycle))?;
        let steps = order
            .into_iter()
            .filter_map(|place| {
                let found = self.systems.binary_search_by_key(&place, |system| system.0);
                let (_, part, plugin) = &self.systems[found.ok()?];
                Some(self.step(part, *plugin, self.gates_around(place)))
            })
            .collect();
        let gates = self.gates.into_iter().map(|(_, gate)| gate).collect();
        Ok(MergedSchedule::new(self.label, steps, gates))
    }

    fn gates_around(&self, system: usize) -> Vec<usize> {
        let mut sets = BTreeSet::new();
        let mut unvisited = vec![system];
        while let Some(inner) = unvisited.pop() {
            let around = self
                .memberships
                .iter()
                .filter(|&&(_, member)| member == inner);
            unvisited.extend(around.map(|&(set, _)| set).filter(|&set| sets.insert(set)));
        }
        let gates = 0..self.gates.len();
        gates
            .filter(|&gate| sets.contains(&self.gates[gate].0))
            .collect()
    }

    fn describe(&self, cycle: &[usize]) -> Cycle {
        let mut names: Vec<String> = Vec::new();
        for &place in cycle {
            let mut nodes = self.nodes.iter();
            let name = match nodes.find(|(_, span)| [span.start, span.end].contains(&place)) {
                Some((node, _)) => node.to_string(),
                // The plugins' spans are the graph's first nodes.
                None => format!("plugin `{}`", self.plugins[place / 2].spec.name()),
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let on_cycle = |(from, to, _): &&_| cycle.contains(from) && cycle.contains(to);
        let authors = self.edges.iter().filter(on_cycle);
        let authors: BTreeSet<_> = authors
            .map(|&(.., plugin)| format!("`{}`", self.plugins[plugin].spec.name()))
            .collect();
        Cycle(format!(
            "in {:?}, through {}, as ordered by {}",
            self.label,
            names.join(", "),
            Vec::from_iter(authors).join(" and "),
        ))
    }
}

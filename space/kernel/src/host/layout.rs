//! What one plugin put in one schedule, lifted out of Bevy's graph.

use std::{borrow::Cow, collections::BTreeMap, fmt, mem, sync::Arc};

use bevy_app::{FixedMain, Main, RunFixedMainLoop};
use bevy_ecs::{
    prelude::*,
    schedule::{InternedScheduleLabel, NodeId, ScheduleGraph, ScheduleLabel, SystemWithAccess},
};

use super::{
    error::BuildError,
    nesting::Nesting,
    part::{Identity, Part, Share},
};

pub(super) struct Layout {
    pub label: InternedScheduleLabel,
    pub systems: Vec<Share>,
    /// Sets and their run conditions.
    pub gates: Vec<(Node, Share)>,
    /// Sets and their members.
    pub members: Vec<(Node, Node)>,
    /// Pairs whose first runs before their second.
    pub orderings: Vec<(Node, Node)>,
}

/// A system or set, comparable between plugins.
#[derive(Clone)]
pub(super) enum Node {
    System(Arc<Part>),
    Set(Arc<dyn SystemSet>),
    /// The nameless set that `(a, b).run_if(..)` makes, known by its members.
    Group(Vec<Node>),
}

impl Layout {
    /// Takes the systems out of `schedule`. Panics if a system's parameters conflict.
    pub fn lift(
        world: &mut World,
        plugin: &Arc<str>,
        schedule: &mut Schedule,
        nesting: &Nesting,
        running: &[&Self],
    ) -> Result<Self, BuildError> {
        let label = schedule.label();
        let never_run = [Main.intern(), FixedMain.intern(), RunFixedMainLoop.intern()];
        if never_run.contains(&label) && schedule.systems_len() > 0 {
            return Err(BuildError::NeverRun(label));
        }
        if schedule.systems().is_ok() {
            return Err(BuildError::RunInBuild(label));
        }
        let others = running.iter().copied().filter(|other| other.label == label);
        let others: Vec<_> = others.collect();
        let graph = schedule.graph_mut();
        let mut layout = Self {
            label,
            systems: Vec::new(),
            gates: Vec::new(),
            members: Vec::new(),
            orderings: Vec::new(),
        };
        let mut nodes = layout.lift_systems(world, plugin, graph, nesting, &others);
        name_sets(graph, &mut nodes);
        layout.lift_gates(world, graph, nesting, &others, &nodes);
        let pair = |(from, to): (NodeId, NodeId)| (nodes[&from].clone(), nodes[&to].clone());
        layout.members = graph.hierarchy().all_edges().map(pair).collect();
        layout.orderings = graph.dependency().all_edges().map(pair).collect();
        layout.shrink_to_fit();
        Ok(layout)
    }

    pub fn shares(&self) -> impl Iterator<Item = &Share> {
        self.systems
            .iter()
            .chain(self.gates.iter().map(|(_, share)| share))
    }

    /// Each of a space's hundreds of worlds keeps its own.
    fn shrink_to_fit(&mut self) {
        self.systems.shrink_to_fit();
        self.gates.shrink_to_fit();
        self.members.shrink_to_fit();
        self.orderings.shrink_to_fit();
    }

    fn lift_systems(
        &mut self,
        world: &mut World,
        plugin: &Arc<str>,
        graph: &mut ScheduleGraph,
        nesting: &Nesting,
        others: &[&Layout],
    ) -> BTreeMap<NodeId, Node> {
        let mut nodes = BTreeMap::new();
        let keys: Vec<_> = graph.systems.iter().map(|(key, ..)| key).collect();
        for (index, key) in keys.into_iter().enumerate() {
            let filler = SystemWithAccess::new(Box::new(ApplyDeferred));
            let filler_type = filler.system_type();
            let system = mem::replace(&mut graph.systems[key], filler);
            let conditions = graph.systems.get_conditions_mut(key).map(mem::take);
            let name = Cow::from(system.name());
            // Sharing an `ApplyDeferred` would tie unrelated chains together.
            let nested = nesting.has_system(self.label, index)
                && !nesting.is_own_closure(&name)
                && system.system_type() != filler_type;
            let identity = Identity::System(system.system_type());
            let theirs = others.iter().flat_map(|other| &other.systems);
            let shared = Share::find(theirs, self.systems.iter(), &identity, nested);
            let part = shared.unwrap_or_else(|| {
                let conditions = conditions.unwrap_or_default();
                let mut part = Part::initialize(world, name, Some(system), conditions);
                part.usage.plugin = plugin.clone();
                Arc::new(part)
            });
            nodes.insert(NodeId::System(key), Node::System(part.clone()));
            self.systems.push(Share {
                part,
                identity,
                nested,
            });
        }
        nodes
    }

    fn lift_gates(
        &mut self,
        world: &mut World,
        graph: &mut ScheduleGraph,
        nesting: &Nesting,
        others: &[&Layout],
        nodes: &BTreeMap<NodeId, Node>,
    ) {
        for (key, set) in nodes
            .iter()
            .filter_map(|(id, node)| Some((id.as_set()?, node)))
        {
            let conditions = graph.system_sets.get_conditions_mut(key).map(mem::take);
            for (index, condition) in conditions.into_iter().flatten().enumerate() {
                let name = Cow::from(condition.name());
                let nested =
                    nesting.has_condition(self.label, key, index) && !nesting.is_own_closure(&name);
                let identity = Identity::System(condition.system_type());
                let theirs = others.iter().flat_map(|other| &other.gates);
                let theirs = theirs
                    .filter(|(gated, _)| gated == set)
                    .map(|(_, share)| share);
                let own = self.gates.iter().map(|(_, share)| share);
                let part = Share::find(theirs, own, &identity, nested).unwrap_or_else(|| {
                    Arc::new(Part::initialize(world, name, None, vec![condition]))
                });
                self.gates.push((
                    set.clone(),
                    Share {
                        part,
                        identity,
                        nested,
                    },
                ));
            }
        }
    }
}

fn name_sets(graph: &ScheduleGraph, nodes: &mut BTreeMap<NodeId, Node>) {
    let sets = graph.system_sets.iter();
    let (groups, named): (Vec<_>, Vec<_>) = sets.partition(|(_, set, _)| set.is_anonymous());
    for (key, set, _) in named {
        nodes.insert(NodeId::Set(key), Node::Set(set.dyn_clone().into()));
    }
    for (key, ..) in groups {
        let members = graph.hierarchy().neighbors(NodeId::Set(key));
        let members = members.filter_map(|member| nodes.get(&member).cloned());
        nodes.insert(NodeId::Set(key), Node::Group(members.collect()));
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::System(this), Self::System(other)) => Arc::ptr_eq(this, other),
            (Self::Set(this), Self::Set(other)) => **this == **other,
            (Self::Group(this), Self::Group(other)) => this == other,
            _ => false,
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System(part) => write!(formatter, "system `{}`", part.name),
            Self::Set(set) => write!(formatter, "set `{set:?}`"),
            Self::Group(_) => write!(formatter, "a group with a run condition"),
        }
    }
}

//! A* over the openings between cells, which can stop when a tick's budget is spent.
//!
//! Each node carries a funnel, so its cost is that of the taut way there, and its estimate that of
//! the Polyanya algorithm. Unlike there, an opening is expanded only once, which bounds the work.
//!
//! The `polyanya` crate cannot serve here: the one search that it can pause takes points without a
//! height, it has no links, and an obstacle makes it triangulate a whole layer again.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
};

use super::{
    NavMesh,
    funnel::{Funnel, turns},
    geometry::{Vec2, side},
    parts::{Cell, Opening, Place},
};
use crate::terrain::{PathError, Point, Route};

/// What one opening takes of a budget, whose unit is a grid's tile.
const OPENING_COST: u32 = 4;
/// Added for walking into a portal, so that a route does only if there is no other way.
const PORTAL_PENALTY: f64 = 1e6;
/// A shortcut may touch a corner, but not cut it.
const SHORTCUT_GRAZE: f64 = 1e-6;

#[derive(Clone, Copy)]
enum Step {
    Start,
    /// Through the opening with this number among those of the parent's cell.
    Opening(Opening, usize),
    Link(usize),
    Arrive,
}

#[derive(Clone, Copy)]
struct Node {
    step: Step,
    cell: Cell,
    parent: usize,
    funnel: Funnel,
}

pub(in crate::terrain) struct MeshSearch {
    /// As it was at the start, since a change of obstacles renumbers cells.
    mesh: NavMesh,
    /// The route's first points: the start, and the end of the link that this is on, if any.
    points: Vec<Point>,
    to: Place,
    /// The portals at the two ends, which cost nothing.
    portals: [Option<u32>; 2],
    nodes: Vec<Node>,
    /// The bits of each estimate, which sort as it does, with its node's index.
    open: BinaryHeap<Reverse<(u64, usize)>>,
    passed: BTreeSet<(Cell, usize)>,
    crossed: BTreeSet<usize>,
}

impl MeshSearch {
    /// What finding the two ends takes of a budget.
    pub const START_COST: u32 = 64;

    pub fn new(mesh: &NavMesh, from: Point, to: Point) -> Result<Self, PathError> {
        let end = mesh.link_end(from);
        let start = (mesh.snap_to_place(end.unwrap_or(from))).map_err(|error| match error {
            PathError::NotFinite => error,
            _ => PathError::StartBlocked,
        })?;
        let to = mesh.snap_to_place(to)?;
        if !mesh.are_connected(start.cell.polygon, to.cell.polygon) {
            return Err(PathError::Unreachable);
        }
        let first = Node {
            step: Step::Start,
            cell: start.cell,
            parent: 0,
            funnel: Funnel::new(start.at, 0.0),
        };
        Ok(Self {
            mesh: mesh.clone(),
            points: (end.map(|_| from).into_iter().chain([start.point()])).collect(),
            to,
            portals: [start, to].map(|it| mesh.piece(it.cell).portal),
            nodes: vec![first],
            open: [Reverse((0, 0))].into(),
            passed: BTreeSet::new(),
            crossed: BTreeSet::new(),
        })
    }

    /// `None` means that the budget is spent. The last call can overrun it by one walk of the route.
    pub fn run(&mut self, budget: &mut u32) -> Option<Result<Route, PathError>> {
        let mesh = self.mesh.clone();
        while *budget > 0 {
            let Some(Reverse((_, index))) = self.open.pop() else {
                return Some(Err(PathError::Unreachable));
            };
            let (node, known) = (self.nodes[index], self.nodes.len());
            let is_new = match node.step {
                Step::Start => {
                    *budget = budget.saturating_sub(Self::START_COST);
                    true
                }
                Step::Opening(_, number) => {
                    self.passed.insert((self.nodes[node.parent].cell, number))
                }
                Step::Link(link) => self.crossed.insert(link),
                Step::Arrive => return Some(Ok(self.route(index, budget))),
            };
            if is_new {
                self.expand(&mesh, index);
            }
            let work = 1 + self.nodes.len() - known + mesh.pieces(node.cell.polygon).len() / 8;
            *budget = budget.saturating_sub(OPENING_COST * work as u32);
        }
        None
    }

    fn expand(&mut self, mesh: &NavMesh, parent: usize) {
        let Node {
            cell, funnel, step, ..
        } = self.nodes[parent];
        let came_from =
            matches!(step, Step::Opening(..)).then(|| self.nodes[self.nodes[parent].parent].cell);
        let (goal, here) = (self.to, mesh.piece(cell).portal);
        let mut push = |step, cell, mut funnel: Funnel, target: Vec2| {
            let portal = mesh.piece(cell).portal;
            if portal.is_some() && portal != here && !self.portals.contains(&portal) {
                funnel.length += PORTAL_PENALTY;
            }
            (self.open).push(Reverse((
                funnel.length_to(target).to_bits(),
                self.nodes.len(),
            )));
            self.nodes.push(Node {
                step,
                cell,
                parent,
                funnel,
            });
        };
        if cell == goal.cell {
            return push(Step::Arrive, cell, funnel, goal.at);
        }
        let mut number = 0;
        mesh.openings(cell, |opening @ Opening { into, right, left }| {
            number += 1;
            if Some(into) != came_from {
                let target = beyond(right, left, goal.at);
                push(
                    Step::Opening(opening, number),
                    into,
                    funnel.through(right, left),
                    target,
                );
            }
        });
        for (index, link) in mesh.links_from(cell.polygon) {
            let (from, to) = (link.from.point(), link.to.point());
            if mesh.locate(from).is_some_and(|it| it.cell == cell)
                && let Some(end) = mesh.locate(to)
            {
                let length = funnel.length_to(link.from.at) + from.precise_distance_3d(to);
                push(
                    Step::Link(index),
                    end.cell,
                    Funnel::new(end.at, length),
                    goal.at,
                );
            }
        }
    }

    fn route(&mut self, last: usize, budget: &mut u32) -> Route {
        let back = std::iter::successors(Some(last), |&it| (it > 0).then(|| self.nodes[it].parent));
        let mut way = Vec::from_iter(back.map(|it| &self.nodes[it]));
        way.reverse();
        *budget = budget.saturating_sub(8 * OPENING_COST * way.len() as u32);
        let (mesh, mut points) = (&self.mesh, std::mem::take(&mut self.points));
        let (mut first, mut openings) = (mesh.place(way[0].cell, way[0].funnel.apex), Vec::new());
        for node in way {
            let (end, landing) = match node.step {
                Step::Start => continue,
                Step::Opening(opening, _) => {
                    openings.push(opening);
                    continue;
                }
                Step::Link(index) => (mesh.links[index].from, Some(mesh.links[index].to)),
                Step::Arrive => (self.to, None),
            };
            for (from, to, through) in self.legs(first, &openings, end) {
                mesh.drape(
                    (points[points.len() - 1], to.at),
                    (from.cell, &through),
                    &mut points,
                );
            }
            points.extend(landing.map(Place::point));
            first = mesh.place(node.cell, node.funnel.apex);
            openings.clear();
        }
        points.dedup();
        points.resize(points.len().max(2), points[0]);
        Route::through(points)
    }

    /// The taut way through the openings. The search may have passed a corner that is no wall's on
    /// the wrong side, so each turn that a straight line can leave out is left out.
    fn legs(
        &self,
        from: Place,
        openings: &[Opening],
        to: Place,
    ) -> Vec<(Place, Place, Vec<Opening>)> {
        let (mesh, mut legs, mut passed) = (&self.mesh, Vec::<(Place, Place, _)>::new(), 0);
        let is_allowed = |it: &Opening| {
            let portal = mesh.piece(it.into).portal;
            portal.is_none() || self.portals.contains(&portal)
        };
        for (turn, before) in turns(from.at, openings, to.at) {
            let end = mesh.place(
                openings[..before].last().map_or(from.cell, |it| it.into),
                turn,
            );
            let start = legs.last().map_or(from, |last| last.1);
            let mut leg = (start, end, openings[passed..before].to_vec());
            while let Some(&(start, ..)) = legs.last()
                && let Some(straight) = mesh.between(start, end, SHORTCUT_GRAZE)
                && straight.iter().all(is_allowed)
            {
                leg = (start, end, straight);
                legs.pop();
            }
            legs.push(leg);
            passed = before;
        }
        legs
    }
}

/// The goal, or its mirror image if it is on the near side of an opening, as the way has to come back.
fn beyond(right: Vec2, left: Vec2, goal: Vec2) -> Vec2 {
    match side(right, left, goal) > 0.0 {
        true => goal.toward(right.toward(left, goal.fraction_along(right, left)), 2.0),
        false => goal,
    }
}

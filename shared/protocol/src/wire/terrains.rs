//! Fetches a map's terrain, if the client lacks it: a whole mesh, or the chunks near its character.
//!
//! The view does not begin until that is there, so an application never sees one without it.

use std::collections::VecDeque;

use prost::Message;

use super::{MAIN_LANE, View, WireError, lanes::MAX_HELD_BYTES, near_terrain::NearTerrain};
use crate::{
    proto::world::{Entered, FromWorld, ToWorld},
    terrain::{Grid, NavMesh, Point, Terrain},
};

/// How many of the latest maps' meshes are kept.
const KEPT_MESHES: usize = 8;

#[derive(Default)]
pub(super) struct Terrains {
    /// The one that was used last comes first.
    kept: VecDeque<NavMesh>,
    /// Of the latest view, if its terrain comes in chunks.
    near: Option<NearTerrain>,
    /// Whether that has a terrain which the view lacks.
    has_changed: bool,
    wanted: Option<Wanted>,
}

#[derive(Default)]
struct Wanted {
    hash: Vec<u8>,
    /// The view in which a whole mesh has yet to be asked for.
    ask_in: Option<u32>,
    /// The main lane's frames. Those of the other lanes wait for these by themselves.
    held: Vec<FromWorld>,
    held_bytes: usize,
}

impl Terrains {
    /// For a view that begins.
    pub fn of(&mut self, entered: &Entered) -> Result<Terrain, WireError> {
        self.has_changed = false;
        let near = self.near.as_ref().and_then(NearTerrain::terrain);
        Ok(match (&entered.grid, near, self.mesh(&entered.mesh_hash)) {
            (Some(grid), ..) => Grid::from_bits(grid.width, grid.height, &grid.blocked)
                .map_err(|error| WireError(error.to_string()))?
                .into(),
            (_, Some(near), _) => near.clone(),
            (.., Some(mesh)) => mesh.clone().into(),
            _ => Grid::open_plane().into(),
        })
    }

    /// Returns the frames that need not wait any longer.
    pub fn admit(&mut self, frame: FromWorld) -> Result<Vec<FromWorld>, WireError> {
        if !frame.mesh.is_empty() {
            let mesh = NavMesh::from_bytes(frame.mesh).map_err(|it| WireError(it.to_string()))?;
            let wanted = self.wanted.take_if(|it| it.hash == mesh.hash());
            self.keep(mesh);
            return Ok(wanted.map_or(Vec::new(), |it| it.held));
        }
        if !frame.chunks.is_empty() {
            let near = self.near.as_mut().filter(|it| it.view == Some(frame.view));
            let is_new = near.map_or(Ok(false), |it| it.insert(frame.chunks))?;
            self.has_changed |= is_new;
            return Ok((self.wanted.take_if(|_| is_new)).map_or(Vec::new(), |it| it.held));
        }
        if let Some(entered) = &frame.entered {
            self.enter(frame.view, entered)?;
        }
        let Some(wanted) = (self.wanted.as_mut()).filter(|_| frame.lane == u32::from(MAIN_LANE))
        else {
            return Ok(vec![frame]);
        };
        wanted.held_bytes += frame.encoded_len();
        if wanted.held_bytes > MAX_HELD_BYTES {
            return Err(WireError("too many frames wait for the terrain".into()));
        }
        wanted.held.push(frame);
        Ok(Vec::new())
    }

    /// The terrain that has come for the character's new surroundings, once.
    pub fn take_change(&mut self) -> Option<Terrain> {
        let near = self
            .near
            .as_ref()
            .filter(|_| std::mem::take(&mut self.has_changed))?;
        near.terrain().cloned()
    }

    /// What to ask for, once. `view` is the one that is fed, if any is.
    pub fn take_request(&mut self, view: Option<&View>) -> Option<ToWorld> {
        let mut request = ToWorld::default();
        if let Some(near) = &mut self.near {
            view.filter(|_| self.wanted.is_none())
                .inspect(|it| near.follow(it));
            (request.view, request.wants_chunks) = near.take_request()?;
        } else {
            (request.view, request.wants_mesh) = (self.wanted.as_mut()?.ask_in.take()?, true);
        }
        Some(request)
    }

    pub fn handle_disconnect(&mut self) {
        self.wanted = None;
        self.near.iter_mut().for_each(|it| it.view = None);
    }

    fn enter(&mut self, view: u32, entered: &Entered) -> Result<(), WireError> {
        let (layout, at) = (entered.chunks.as_ref(), Point::new(entered.x, entered.z));
        let hash = layout.map_or(&entered.mesh_hash[..], |it| &it.hash[..]);
        // A view of another map that has ended before it could begin is skipped.
        self.wanted.take_if(|it| it.hash != hash);
        if self.near.as_ref().map(|it| &it.layout) != layout {
            self.near = (layout.map(|it| NearTerrain::new(it.clone(), at))).transpose()?;
        }
        let is_there = match &mut self.near {
            Some(near) => near.enter(view, at),
            None => (self.mesh(hash).cloned()).map(|it| self.keep(it)).is_some() || hash.is_empty(),
        };
        if !is_there {
            let wanted = self.wanted.get_or_insert_default();
            (wanted.hash, wanted.ask_in) = (hash.to_vec(), Some(view));
        } else if self.near.is_none() {
            self.wanted = None;
        }
        Ok(())
    }

    fn mesh(&self, hash: &[u8]) -> Option<&NavMesh> {
        self.kept.iter().find(|it| it.hash() == hash)
    }

    fn keep(&mut self, mesh: NavMesh) {
        self.kept.retain(|it| it.hash() != mesh.hash());
        self.kept.push_front(mesh);
        self.kept.truncate(KEPT_MESHES);
    }
}

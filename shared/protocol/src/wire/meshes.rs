//! Fetches a 3D map's mesh, if the client lacks it.
//!
//! The view does not begin until the mesh is there, so an application never sees one without it.

use std::collections::VecDeque;

use prost::Message;

use super::{MAIN_LANE, WireError, lanes::MAX_HELD_BYTES};
use crate::{proto::world::FromWorld, terrain::NavMesh};

/// How many of the latest maps' meshes are kept.
const KEPT_MESHES: usize = 8;

#[derive(Default)]
pub(super) struct Meshes {
    /// The one that was used last comes first.
    kept: VecDeque<NavMesh>,
    wanted: Option<Wanted>,
}

#[derive(Default)]
struct Wanted {
    hash: Vec<u8>,
    /// The view in which it has yet to be asked for.
    ask_in: Option<u32>,
    /// The main lane's frames. Those of the other lanes wait for these by themselves.
    held: Vec<FromWorld>,
    held_bytes: usize,
}

impl Meshes {
    pub fn get(&self, hash: &[u8]) -> Option<&NavMesh> {
        self.kept.iter().find(|it| it.hash() == hash)
    }

    /// Returns the frames that need not wait any longer.
    pub fn admit(&mut self, frame: FromWorld) -> Result<Vec<FromWorld>, WireError> {
        if !frame.mesh.is_empty() {
            let mesh = NavMesh::from_bytes(frame.mesh).map_err(|it| WireError(it.to_string()))?;
            let wanted = self.wanted.take_if(|it| it.hash == mesh.hash());
            self.keep(mesh);
            return Ok(wanted.map_or(Vec::new(), |it| it.held));
        }
        if let Some(hash) = frame.entered.as_ref().map(|it| &it.mesh_hash[..]) {
            // A view of another map that has ended before it could begin is skipped.
            self.wanted.take_if(|it| it.hash != hash);
            if let Some(mesh) = self.get(hash).cloned() {
                self.keep(mesh);
            } else if !hash.is_empty() {
                let wanted = self.wanted.get_or_insert_default();
                (wanted.hash, wanted.ask_in) = (hash.to_vec(), Some(frame.view));
            }
        }
        let Some(wanted) = (self.wanted.as_mut()).filter(|_| frame.lane == u32::from(MAIN_LANE))
        else {
            return Ok(vec![frame]);
        };
        wanted.held_bytes += frame.encoded_len();
        if wanted.held_bytes > MAX_HELD_BYTES {
            return Err(WireError("too many frames wait for the mesh".into()));
        }
        wanted.held.push(frame);
        Ok(Vec::new())
    }

    /// The view in which to ask for its mesh, once.
    pub fn take_request(&mut self) -> Option<u32> {
        self.wanted.as_mut()?.ask_in.take()
    }

    pub fn handle_disconnect(&mut self) {
        self.wanted = None;
    }

    fn keep(&mut self, mesh: NavMesh) {
        self.kept.retain(|it| it.hash() != mesh.hash());
        self.kept.push_front(mesh);
        self.kept.truncate(KEPT_MESHES);
    }
}

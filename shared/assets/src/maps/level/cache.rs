//! Baked meshes, by a hash of what they were baked from: in this process, and on disk.

use std::{
    collections::VecDeque,
    env, fs, io,
    path::{Path, PathBuf},
    process,
    sync::{Mutex, PoisonError},
};

use anyhow::Result;
use evershard_protocol::terrain::NavMesh;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

/// Raise it when the same level comes to bake differently.
const BAKER_VERSION: u32 = 1;
/// The older ones are deleted, since each edit of a level leaves one behind.
const MAX_FILES: usize = 256;
const MAX_IN_MEMORY: usize = 64;
const EXTENSION: &str = "navmesh";

/// Held while one is baked, so that a second thread waits for it.
static IN_MEMORY: Mutex<VecDeque<(u128, NavMesh)>> = Mutex::new(VecDeque::new());

/// The mesh of the level with this hash. The warning says why it could not be kept.
pub(super) fn get_or_bake(
    level: u128,
    bake: impl FnOnce() -> Result<NavMesh>,
) -> Result<(NavMesh, Option<String>)> {
    let mut in_memory = IN_MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, mesh)) = in_memory.iter().find(|(hash, _)| *hash == level) {
        return Ok((mesh.clone(), None));
    }
    let baker = format!("{level} {BAKER_VERSION} {}", env!("CARGO_PKG_VERSION"));
    let path = folder().join(format!("{:032x}.{EXTENSION}", xxh3_128(baker.as_bytes())));
    let (mesh, failure) = match read(&path) {
        Some(mesh) => (mesh, None),
        None => {
            let mesh = bake()?;
            let failure = write(&path, &mesh).err();
            (mesh, failure)
        }
    };
    in_memory.truncate(MAX_IN_MEMORY - 1);
    in_memory.push_front((level, mesh.clone()));
    let warning = failure.map(|error| {
        format!(
            "it is baked at every start, since {} cannot be written ({error}); set EVERSHARD_CACHE \
             to a folder that can",
            folder().display()
        )
    });
    Ok((mesh, warning))
}

fn folder() -> PathBuf {
    let given = |name| {
        env::var_os(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    given("EVERSHARD_CACHE").unwrap_or_else(|| {
        let users = given("XDG_CACHE_HOME").or_else(|| given("LOCALAPPDATA"));
        let users = users.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
        users.join("evershard").join("levels")
    })
}

/// A file is the mesh and a checksum. One that is damaged counts as absent.
fn read(path: &Path) -> Option<NavMesh> {
    let mut bytes = fs::read(path).ok()?;
    let checksum = bytes.split_off(bytes.len().checked_sub(8)?);
    let is_whole = checksum == xxh3_64(&bytes).to_le_bytes();
    NavMesh::from_bytes(is_whole.then_some(bytes)?.into()).ok()
}

fn write(path: &Path, mesh: &NavMesh) -> io::Result<()> {
    fs::create_dir_all(folder())?;
    // Other processes may be reading or writing the same one.
    let draft = path.with_extension(format!("{}.{EXTENSION}", process::id()));
    let bytes = mesh.to_bytes();
    fs::write(
        &draft,
        [&bytes[..], &xxh3_64(&bytes).to_le_bytes()].concat(),
    )?;
    fs::rename(draft, path)?;

    let paths = fs::read_dir(folder())?.flatten().map(|entry| entry.path());
    let ours = paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION));
    let dated = ours.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
    let mut dated = Vec::from_iter(dated);
    dated.sort();
    for (_, path) in dated.iter().rev().skip(MAX_FILES) {
        // Another process may have been quicker.
        let _ = fs::remove_file(path);
    }
    Ok(())
}

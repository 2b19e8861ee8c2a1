//! Tells when files may have changed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::Notify, time::timeout};
use tracing::warn;

/// A change counts once nothing more has happened for this long. An editor empties a file before it
/// writes it, and a certificate and its key are not written at one instant.
const QUIET_TIME: Duration = Duration::from_millis(200);
/// The longest wait for that, since a file nearby may never stop changing.
const QUIET_TIMEOUT: Duration = Duration::from_secs(2);

/// Waits for one change. Make it before reading the files, and make another after each change,
/// since by then the paths may lead elsewhere.
pub(super) struct FileWatch {
    event: Arc<Notify>,
    _watcher: Option<RecommendedWatcher>,
}

impl FileWatch {
    /// Watches files or folders, which need not exist, and whatever is beside them. It also watches
    /// the folders above, because Kubernetes and certbot replace a file by changing a link.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let forms = |path: PathBuf| [std::path::absolute(&path), path.canonicalize()];
        let paths: Vec<PathBuf> = paths.into_iter().flat_map(forms).flatten().collect();
        let event = Arc::new(Notify::new());
        let watcher = watch(paths, event.clone());
        let watcher = watcher.inspect_err(|error| warn!(%error, "changes to files go unnoticed"));
        Self {
            event,
            _watcher: watcher.ok(),
        }
    }

    pub async fn changed(self) {
        self.event.notified().await;
        let quiet = async { while timeout(QUIET_TIME, self.event.notified()).await.is_ok() {} };
        let _ = timeout(QUIET_TIMEOUT, quiet).await;
    }
}

fn watch(paths: Vec<PathBuf>, changed: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let ancestors = paths.iter().flat_map(|path| path.ancestors());
    let watched: BTreeSet<PathBuf> = ancestors.map(Path::to_owned).collect();
    let matters = move |touched: &PathBuf| {
        let is_near = |path: &PathBuf| path.parent().is_some_and(|it| touched.starts_with(it));
        (paths.iter()).any(|path| is_near(path) || path.starts_with(touched))
    };
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        // Reading the files is an event too. An error may stand for events that were lost.
        let is_change = |event: Event| {
            event.need_rescan() || !event.kind.is_access() && event.paths.iter().any(&matters)
        };
        if event.map_or(true, is_change) {
            changed.notify_one();
        }
    })?;
    for path in watched {
        match watcher.watch(&path, RecursiveMode::NonRecursive) {
            Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                return Err(error);
            }
            // A path may not exist yet, and a folder above it may be closed to this user.
            _ => {}
        }
    }
    Ok(watcher)
}

#[cfg(all(test, unix))]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[tokio::test]
    async fn a_file_is_followed_through_links_and_folders_that_are_replaced() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        let link = |path: &str, target: &str| {
            symlink(target, at("new-link")).unwrap();
            fs::rename(at("new-link"), at(path)).unwrap();
        };
        for version in ["one/v1", "one/v2", "two"] {
            fs::create_dir_all(at(version)).unwrap();
        }
        link("mount", "one");
        link("one/..data", "v1");
        let changes: [(&str, &dyn Fn()); 6] = [
            ("a new link", &|| link("one/key", "..data/key")),
            ("a Kubernetes secret's update", &|| {
                fs::write(at("one/v2/key"), "1").unwrap();
                link("one/..data", "v2");
            }),
            ("an edit behind the links", &|| {
                fs::write(at("one/v2/key"), "2").unwrap()
            }),
            ("another folder", &|| link("mount", "two")),
            ("a removed folder", &|| {
                fs::remove_file(at("mount")).unwrap()
            }),
            ("a new folder", &|| fs::create_dir(at("mount")).unwrap()),
        ];
        for (what, change) in changes {
            let watch = FileWatch::new([at("mount/key")]);
            change();
            timeout(Duration::from_secs(60), watch.changed())
                .await
                .expect(what);
        }
    }
}

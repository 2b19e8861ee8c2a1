//! A space's part in `ctl table list`.

use evershard_cluster::calls::Failure;
use evershard_protocol::{
    proto::inspection::{self, ListTableFiles},
    sources::table_source,
};
use evershard_space::Space;

use crate::prelude::*;

/// It compares each file as it is now, since `dev` stores a version of one that is saved.
pub(super) async fn files(
    space: Space,
    call: ListTableFiles,
) -> Result<inspection::TableFiles, Failure> {
    let (files, mut listing) = (
        TableFiles::of(&space.game),
        inspection::TableFiles::default(),
    );
    let Some(assets) = files.assets.clone() else {
        return Ok(listing);
    };
    let read_all = move || {
        let read = |file: TableFile| Some((file.read(&assets).ok()?, file.name));
        Vec::from_iter(TableFile::list(&assets).into_iter().filter_map(read))
    };
    for (on_disk, name) in space.node.blocking.run(read_all).await {
        let in_use = match call.in_use.get(&name) {
            Some(&version) => Some(space.read_source(&table_source(&name), version).await?),
            None => files.text(&name).cloned(),
        };
        listing.differs.insert(name, in_use != Some(on_disk));
    }
    Ok(listing)
}

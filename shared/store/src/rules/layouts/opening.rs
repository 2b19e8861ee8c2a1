use evershard_protocol::proto::{layout::Layout, store::OpenWorld};

use super::{resources, stored::*};
use crate::{Result, Tables, records::*};

/// Whether a world that is not open may be opened. If so, it is told of the former worlds.
pub async fn admit(tx: &mut dyn Tables, key: &InstanceKey, new: &OpenWorld) -> Result<bool> {
    if new.dungeon || key.actor().is_some() {
        return Ok(true);
    }
    tx.lock_rules().await?;
    let Some(layout) = get::<Layout>(tx, &key.map, LAYOUT).await? else {
        return Ok(true);
    };
    if layout.change.is_some() || !is_part_of(layout.regions, &key.instance) {
        return Ok(false);
    }
    // Further copies start afresh.
    if layout.regions.is_some() || key.instance == FIRST_COPY {
        let former = get(tx, &key.map, FORMER_WORLDS).await?;
        resources::tell_of(tx, key, former.unwrap_or_default()).await?;
    }
    Ok(true)
}

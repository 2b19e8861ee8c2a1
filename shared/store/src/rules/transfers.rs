//! Saved entities on their way from one world of a map to another.
//!
//! The commit that deletes an entity from its sender stores it for its receiver, as one section
//! under a key of its own. The receiver's commit that first saves it deletes that. So, as with a
//! letter, it is in exactly one place whatever fails.

use evershard_protocol::{
    accounts::POSITION_SECTION,
    ids::{CharacterId, WorldId},
    proto::store::*,
    regions::TRANSFERS_PREFIX,
};
use prost::Message;

use crate::{Result, StoreError, Tables, records::*};

const SECTION: &str = "transfer";
/// About how much one answer brings.
const ANSWER_BYTES: u64 = 1 << 20;

/// Adds what a world's ledger sends and takes to the changes of its commit.
pub fn note(changes: &mut EntityChanges, world: &InstanceKey, ledger: &Ledger) {
    let own = waiting_for(&world.map, &world.instance);
    (changes.despawned).extend(ledger.taken_transfers.iter().map(|&id| (own.clone(), id)));
    for transfer in &ledger.transfers {
        let key = (waiting_for(&world.map, &transfer.instance), transfer.id());
        let section = Section {
            name: SECTION.into(),
            version: 1,
            data: transfer.encode_to_vec().into(),
        };
        (changes.sections).insert((key, SECTION.into()), Some(section));
    }
}

/// Some of those that wait for a world.
pub async fn collect(tx: &mut dyn Tables, world: u64) -> Result<Vec<Transfer>> {
    let Some(WorldRecord { key, .. }) = tx.open_world(WorldId(world)).await? else {
        return Ok(Vec::new());
    };
    let key = waiting_for(&key.map, &key.instance);
    let page = tx.entity_page(&key, None, ANSWER_BYTES).await?;
    let damaged = |error| StoreError(format!("a transfer to world {world} is damaged: {error}"));
    let sections = page.sections.into_values().flatten();
    sections
        .map(|it| Transfer::decode(it.data).map_err(damaged))
        .collect()
}

/// Where a character was last saved on a map. A section that cannot be read names no place.
pub async fn find_place(tx: &mut dyn Tables, request: FindPlace) -> Result<PlaceFound> {
    let ids = [CharacterId(request.character)].into();
    let mut sections = tx.character_sections(&ids).await?.into_values().flatten();
    let section = sections.find(|it| it.name == POSITION_SECTION);
    let places = section.and_then(|it| SavedPlaces::decode(it.data).ok());
    let place = places.and_then(|it| it.public);
    Ok(PlaceFound {
        place: place.filter(|it| it.map == request.map),
    })
}

fn waiting_for(map: &str, instance: &str) -> InstanceKey {
    InstanceKey {
        map: map.to_owned(),
        instance: format!("{TRANSFERS_PREFIX}{instance}"),
    }
}

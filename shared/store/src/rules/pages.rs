//! The pages of a load, a commit or its answer that is too large for one call. Each page is fenced
//! by the epoch.

use evershard_protocol::{
    ids::{CharacterId, WorldId},
    proto::{node::Done, store::*},
};
use prost::Message;

use crate::{Result, StoreError, Tables, records::*};

pub async fn read_entities(tx: &mut dyn Tables, request: ReadEntities) -> Result<WorldPage> {
    match at_epoch(tx, request.world, request.epoch).await? {
        Some(world) => entities(tx, &world.key, request.after.as_ref(), request.page_bytes).await,
        None => Ok(superseded()),
    }
}

pub async fn entities(
    tx: &mut dyn Tables,
    key: &InstanceKey,
    after: Option<&SectionKey>,
    page_bytes: u32,
) -> Result<WorldPage> {
    let page = tx.entity_page(key, after, room(page_bytes)).await?;
    let entities = page.sections.into_iter();
    let entities = entities.map(|(entity, sections)| EntitySections { entity, sections });
    Ok(WorldPage {
        entities: entities.collect(),
        more_after: page.more_after,
        ..WorldPage::default()
    })
}

pub async fn read_characters(tx: &mut dyn Tables, request: ReadCharacters) -> Result<WorldPage> {
    let Some(world) = at_epoch(tx, request.world, request.epoch).await? else {
        return Ok(superseded());
    };
    let asked = request.characters.into_iter().map(CharacterId).collect();
    let mut owners = tx.ownership(&asked).await?;
    owners.retain(|_, owner| owner.holder == Some(world.id));
    let held = owners.keys().copied().collect();
    let weights = tx.character_weights(&held).await?;
    let ids = fitting(held, &weights, request.page_bytes).collect();
    let mut sections = tx.character_sections(&ids).await?;
    let accounts = ids.iter().map(|id| owners[id].account).collect();
    let mut entries = tx.account_entries(&accounts).await?;
    let characters = ids.iter().map(|id| HeldCharacter {
        id: id.0,
        sections: sections.remove(id).unwrap_or_default(),
        account_entries: entries.remove(&owners[id].account).unwrap_or_default(),
        ..HeldCharacter::default()
    });
    Ok(WorldPage {
        characters: characters.collect(),
        ..WorldPage::default()
    })
}

/// The first characters, up to the one that fills a page.
pub fn fitting(
    characters: CharacterIds,
    weights: &ByCharacter<u64>,
    page_bytes: u32,
) -> impl Iterator<Item = CharacterId> {
    let mut room = room(page_bytes);
    characters.into_iter().take_while(move |id| {
        let fits = room > 0;
        room = room.saturating_sub(weights.get(id).copied().unwrap_or(0));
        fits
    })
}

/// A part of any commit but the world's next is dropped: that commit will be answered without it.
pub async fn stage(tx: &mut dyn Tables, request: StageCommitPart) -> Result<Done> {
    let part = request.part.unwrap_or_default();
    let world = tx.lock_world(WorldId(part.world)).await?;
    if let Some(world) = world.filter(|world| world.expects(&part)) {
        let bytes = part.encode_to_vec().into();
        tx.insert_commit_part(world.id, request.index, &bytes)
            .await?;
    }
    Ok(Done {})
}

/// A part of a locked world's next commit.
pub async fn staged(tx: &mut dyn Tables, world: WorldId, index: u32) -> Result<Commit> {
    let problem = |what| StoreError(format!("part {index} of world {world}'s commit is {what}"));
    let bytes = tx.commit_part(world, index).await?;
    Commit::decode(bytes.ok_or_else(|| problem("missing"))?).map_err(|_| problem("damaged"))
}

fn room(page_bytes: u32) -> u64 {
    match page_bytes {
        0 => u64::MAX,
        bytes => bytes.into(),
    }
}

async fn at_epoch(tx: &mut dyn Tables, world: u64, epoch: u64) -> Result<Option<WorldRecord>> {
    let world = tx.open_world(WorldId(world)).await?;
    Ok(world.filter(|world| world.epoch.0 == epoch))
}

fn superseded() -> WorldPage {
    WorldPage {
        superseded: true,
        ..WorldPage::default()
    }
}

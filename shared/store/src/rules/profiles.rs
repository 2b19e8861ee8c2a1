//! What characters may know of each other: names, and who is where.

use evershard_protocol::{
    ids::CharacterId,
    names,
    proto::social_state::{Profile, Profiles, ReadProfiles},
};

use crate::{Result, Tables, records::*};

pub async fn read(tx: &mut dyn Tables, request: ReadProfiles) -> Result<Profiles> {
    let keys = Vec::from_iter(request.names.iter().map(|name| names::key(name)));
    let mut ids: CharacterIds = tx.character_ids(&keys).await?.into_values().collect();
    let mailboxes = tx.mailbox_sizes(&ids).await?;
    ids.extend(request.ids.into_iter().map(CharacterId));
    let characters = tx.characters(CharacterFilter::Among(&ids)).await?;
    let holders = characters.values().filter_map(|it| it.place.holder);
    let holders = holders.collect();
    let worlds = tx.open_worlds(WorldFilter::Among(&holders)).await?;
    let profiles = characters.into_values().map(|character| {
        let world = character.place.holder.and_then(|id| worlds.get(&id));
        Profile {
            id: character.id.0,
            name: character.name,
            world: world.map_or(0, |it| it.id.0),
            map: world.map(|it| it.key.map.clone()).unwrap_or_default(),
            destination: character.place.destination.map_or(0, |it| it.0),
            letters: mailboxes.get(&character.id).copied().unwrap_or(0),
        }
    });
    Ok(Profiles {
        profiles: profiles.collect(),
    })
}

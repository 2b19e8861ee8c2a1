//! What operators see of a space. It takes `&World`, so it changes nothing. It
//! sees what the registry has: replicated and saved components, and Evershard's own.

mod stored;

use std::{collections::BTreeMap, ops::Bound};

use evershard_cluster::calls::Failure;
use evershard_protocol::proto::inspection::{
    self, CatalogPlugin, ComponentNames, DescribeCatalog, DescribeMap, Entities, EntityComponents,
    EntitySummary, InspectEntity, Layout, ListEntities,
};
use evershard_space::{Routes, Space};

use crate::prelude::*;

/// A game may give an entity any name, and a listing has thousands.
const MAX_NAME_CHARACTERS: usize = 64;
/// As protobuf. It is checked first, because making JSON costs far more.
const MAX_COMPONENT_BYTES: usize = 16 << 10;
const MAX_JSON_BYTES: usize = 256 << 10;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_extension(Routes(|router, space| {
        let router = router.on(space.bind(plugins)).on(space.bind(layout));
        let router = router.on(space.bind(stored::decode));
        router.on(space.bind(entities)).on(space.bind(entity))
    }));
}

async fn plugins(space: Space, _: DescribeCatalog) -> Result<inspection::Catalog, Failure> {
    let plugins = space.game.catalog.listed().map(|spec| CatalogPlugin {
        name: spec.name().to_owned(),
        version: spec.version.clone(),
        needs: spec.needs.clone(),
    });
    let plugins = plugins.collect();
    Ok(inspection::Catalog { plugins })
}

async fn layout(space: Space, call: DescribeMap) -> Result<Layout, Failure> {
    let missing = || Failure(format!("the space has no map named {:?}", call.map));
    let map = space.game.maps.get(&call.map).ok_or_else(missing)?.clone();
    let describe = move || Layout {
        grid: map.grid_message(),
        portals: map.portal_messages(),
        mesh: map
            .mesh
            .as_ref()
            .map(|it| it.to_bytes())
            .filter(|it| it.len() <= evershard_protocol::terrain::MAX_TERRAIN_FRAME)
            .unwrap_or_default(),
    };
    Ok(space.node.blocking.run(describe).await)
}

async fn entities(space: Space, call: ListEntities) -> Result<Entities, Failure> {
    let read = move |world: &World| list(world, call.after, call.limit as usize);
    space.read_world(call.world, read).await
}

async fn entity(space: Space, call: InspectEntity) -> Result<EntityComponents, Failure> {
    let read = move |world: &World| components(world, call.entity);
    space.read_world(call.world, read).await
}

/// At most `limit` entities with an id above `after`. The cost follows `limit`, not the world.
fn list(world: &World, after: u64, limit: usize) -> Entities {
    let ids = (Bound::Excluded(StableId { id: after }), Bound::Unbounded);
    let found = world.resource::<IdRegistry>().range(ids).take(limit);
    let (mut listing, mut shapes) = (Entities::default(), BTreeMap::new());
    let types = Vec::from_iter(registry::all(world));
    for (id, entity) in found {
        let Ok(entity) = world.get_entity(entity) else {
            continue;
        };
        // Not by archetype, since one Bevy component holds all those that scripts define.
        let has = |state_type: &&registry::StateType| {
            let mut has = false;
            (state_type.read.iter()).for_each(|read| read(entity, &mut |_| has = true));
            has
        };
        let shape = *shapes
            .entry(Vec::from_iter(types.iter().map(has)))
            .or_insert_with(|| {
                listing.shapes.push(component_names(world, entity));
                listing.shapes.len() as u32 - 1
            });
        let position = entity.get::<Position>();
        let shortened = |Name { name }: &Name| name.chars().take(MAX_NAME_CHARACTERS).collect();
        listing.entities.push(EntitySummary {
            id: id.id,
            name: entity.get::<Name>().map(shortened),
            character: entity.contains::<Character>(),
            x: position.map(|position| position.x),
            y: position.map(|position| position.y),
            z: position.map(|position| position.z),
            yaw: entity.get::<Facing>().map(|facing| facing.yaw),
            shape,
        });
    }
    listing
}

fn components(world: &World, id: u64) -> EntityComponents {
    let entity = find_entity(world, id).and_then(|entity| world.get_entity(entity).ok());
    if entity.is_none() && id != 0 {
        return EntityComponents::default();
    }
    let mut answer = EntityComponents {
        found: true,
        ..EntityComponents::default()
    };
    let (mut encoded, mut room) = (Vec::new(), MAX_JSON_BYTES);
    let show = |name: &str, value: &dyn registry::Inspect| {
        encoded.clear();
        value.encode(&mut encoded);
        let json = (encoded.len() <= MAX_COMPONENT_BYTES).then(|| value.to_json().to_string());
        match json.filter(|json| json.len() <= room) {
            Some(json) => {
                room -= json.len();
                answer.json.insert(name.to_owned(), json);
            }
            None => answer.omitted.push(name.to_owned()),
        }
    };
    match entity {
        Some(entity) => for_each_component(world, entity, show),
        None => for_each_resource(world, show),
    }
    answer
}

/// The state of the random source is left out, since it would tell what is rolled next.
fn for_each_resource(world: &World, mut visit: impl FnMut(&str, &dyn registry::Inspect)) {
    for state_type in
        registry::all(world).filter(|it| it.read.is_none() && it.name != "WorldRandom")
    {
        (state_type.visit)(world, &mut |_, value| visit(&state_type.name, value));
    }
}

fn component_names(world: &World, entity: EntityRef) -> ComponentNames {
    let mut names = Vec::new();
    for_each_component(world, entity, |name, _| names.push(name.to_owned()));
    names.sort_unstable();
    ComponentNames { names }
}

fn for_each_component(
    world: &World,
    entity: EntityRef,
    mut visit: impl FnMut(&str, &dyn registry::Inspect),
) {
    for state_type in registry::all(world) {
        if let Some(read) = &state_type.read {
            read(entity, &mut |value| visit(&state_type.name, value));
        }
    }
}

//! One kind of section, with its Rust type erased: how to check, restore and save it.

use std::{
    any::{TypeId, type_name},
    sync::Arc,
};

use bevy_ecs::{
    component::{ComponentInfo, Mutable},
    system::BoxedSystem,
};
use bytes::Bytes;
use evershard_kernel::prelude::*;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::{Section, Transient, section::check_version};

/// The largest section. A plugin that would save more is treated as if it had panicked.
pub(crate) const MAX_SECTION_BYTES: usize = 2 << 20;

type Check = Arc<dyn Fn(u32, &[u8]) -> Result<(), Rejection> + Send + Sync>;
/// Is given the entity, or `None` for the world. Returns whether the section has foreign fields.
type Restore =
    Arc<dyn Fn(&mut World, Option<Entity>, &Stored) -> Result<bool, Rejection> + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// On entities, which it makes saved ones.
    Entities,
    /// On entities that are saved anyway. Such a section is a *companion*.
    SavedEntities {
        characters: bool,
    },
    World,
}

#[derive(Clone)]
pub(crate) struct SectionType {
    pub name: Arc<str>,
    pub plugin: String,
    /// A game declared it, with `persist` or `persist_resource`.
    pub is_games: bool,
    pub check: Check,
    pub restore: Restore,
    version: u32,
    rust_type: &'static str,
    /// The component that makes its entity a saved one, or a game's resource.
    type_id: Option<TypeId>,
    place: Place,
    make_saver: Arc<dyn Fn(SectionType) -> BoxedSystem + Send + Sync>,
}

/// Entities that have just got their first section.
#[derive(Default)]
pub(crate) struct NewlySaved(pub Vec<Entity>);

table_resource!(NewlySaved);

fn insert(world: &mut World, entity: Option<Entity>, value: impl Component) {
    if let Some(entity) = entity {
        world.entity_mut(entity).insert(value);
    }
}

impl SectionType {
    /// A game's component.
    pub(super) fn component<C: Component + Described>(section: Section<C>) -> Self {
        Self::of_game(Place::Entities, section, insert, |own| {
            own.component_saver(|value: &C, stored| Some(Section::encode(value, stored)))
        })
    }

    /// A game's component that has no Rust type, and is kept as protobuf bytes in a `C` with others.
    pub fn part_of_component<C: Component>(
        name: &str,
        descriptor: MessageDescriptor,
        get: impl Fn(&C) -> Option<Vec<u8>> + Clone + Send + Sync + 'static,
        set: impl Fn(&mut EntityWorldMut, Bytes) + Send + Sync + 'static,
    ) -> Self {
        let check: Check = Arc::new(move |version, data| {
            check_version(1, version)?;
            (DynamicMessage::decode(descriptor.clone(), data).map(drop)).map_err(Rejection::new)
        });
        Self {
            name: name.into(),
            plugin: String::new(),
            is_games: true,
            check: check.clone(),
            restore: Arc::new(move |world, entity, stored| {
                check(stored.version, &stored.data)?;
                entity.inspect(|&it| set(&mut world.entity_mut(it), stored.data.clone()));
                Ok(false)
            }),
            version: 1,
            rust_type: type_name::<C>(),
            type_id: None,
            place: Place::Entities,
            make_saver: Arc::new(move |own| {
                let get = get.clone();
                own.component_saver(move |holder: &C, _| get(holder))
            }),
        }
    }

    /// A game's resource.
    pub(super) fn resource<R: Resource + Described>(section: Section<R>) -> Self {
        let restore = |world: &mut World, _, value: R| world.insert_resource(value);
        Self::of_game(Place::World, section, restore, |own| {
            own.resource_saver(Section::<R>::encode)
        })
    }

    /// One of Evershard's own resources, saved as an `M`.
    pub fn built_in_resource<R: Resource, M: Message + Default + 'static>(
        name: &str,
        save: fn(&R) -> M,
        restore: fn(M) -> R,
    ) -> Self {
        let restore = move |world: &mut World, _, saved| world.insert_resource(restore(saved));
        Self::built_in(name, Place::World, restore, move |own| {
            own.resource_saver(move |value, _| save(value).encode_to_vec())
        })
    }

    /// A part of one of Evershard's own resources, so that it is written only when it changes.
    pub fn part_of_resource<R, M>(name: &str, save: fn(&R) -> M, restore: fn(&mut R, M)) -> Self
    where
        R: Resource<Mutability = Mutable>,
        M: Message + Default + 'static,
    {
        let restore = move |world: &mut World, _, saved| restore(&mut world.resource_mut(), saved);
        Self::built_in(name, Place::World, restore, move |own| {
            own.resource_saver(move |value, _| save(value).encode_to_vec())
        })
    }

    /// One of Evershard's own components, saved as an `M` with the world's saved entities.
    pub fn companion<C: Component, M: Message + Default + 'static>(
        name: &str,
        save: fn(&C) -> M,
        restore: fn(M) -> C,
    ) -> Self {
        let restore = move |world: &mut World, entity, saved| insert(world, entity, restore(saved));
        let place = Place::SavedEntities { characters: false };
        Self::built_in(name, place, restore, move |own| {
            boxed(
                move |mut saved: Query<(Option<Ref<C>>, &mut Sections, Has<Character>)>,
                      mut blame: ResMut<Blame>| {
                    for (value, mut sections, is_character) in &mut saved {
                        match value {
                            _ if is_character && own.place == place => {}
                            Some(value) if value.is_changed() || sections.is_added() => {
                                own.write(&mut sections, save(&value).encode_to_vec(), &mut blame);
                            }
                            Some(_) => {}
                            None => sections.remove(&own.name),
                        }
                    }
                },
            )
        })
    }

    /// Saves a companion on characters too.
    pub fn on_characters(mut self) -> Self {
        self.place = Place::SavedEntities { characters: true };
        self
    }

    /// A companion, on characters too, with a saving system of its own.
    pub fn custom<
        M: Message + Default + 'static,
        Marker,
        S: IntoSystem<(), (), Marker> + 'static,
    >(
        name: &str,
        restore: fn(&mut EntityWorldMut, M),
        saver: fn() -> S,
    ) -> Self {
        let restore = move |world: &mut World, entity: Option<Entity>, saved| {
            entity.map_or((), |entity| restore(&mut world.entity_mut(entity), saved))
        };
        let place = Place::SavedEntities { characters: true };
        Self::built_in(name, place, restore, move |_| boxed(saver()))
    }

    /// State of the world that is not in the `World`, and so is encoded at every commit.
    pub fn outside_the_world<M: Message + Default + 'static>(
        name: &str,
        save: impl Fn() -> M + Clone + Send + Sync + 'static,
        check: fn(M) -> Result<(), Rejection>,
        restore: impl Fn(M) + Send + Sync + 'static,
    ) -> Self {
        let restore = move |_: &mut World, _, saved| restore(saved);
        let mut outside = Self::built_in(name, Place::World, restore, move |own| {
            let save = save.clone();
            boxed(
                move |mut all: ResMut<WorldSections>, mut blame: ResMut<Blame>| {
                    own.write(&mut all.own, save().encode_to_vec(), &mut blame);
                },
            )
        });
        outside.check = Arc::new(move |version, data| check(read_built_in(version, data)?));
        outside
    }

    /// A component without data, which makes its entity a saved one for good.
    pub fn marker<C: Component + Default>(name: &str) -> Self {
        let restore = |world: &mut World, entity, (): ()| insert(world, entity, C::default());
        let mut marker = Self::built_in(name, Place::Entities, restore, |own| {
            let own = Arc::new(own);
            boxed(
                move |added: Query<Entity, Added<C>>, mut commands: Commands| {
                    for entity in &added {
                        commands.queue(own.clone().begin_saving(entity, Vec::new()));
                    }
                },
            )
        });
        marker.type_id = Some(TypeId::of::<C>());
        marker
    }

    /// Makes it known for as long as the plugin being built runs. A game's stays saved after that
    /// while other code uses its type, or a trade with something that is saved would be half kept.
    pub fn declare(mut self, app: &mut App) {
        let (name, allowed) = (&self.name, |it: u8| {
            it.is_ascii_alphanumeric() || b"_-.".contains(&it)
        });
        assert!(
            (1..=80).contains(&name.len()) && name.bytes().all(allowed),
            "{name:?} is not a section name: use letters, digits, `_`, `-` and `.`"
        );
        let key = format!("the section `{name}`");
        self.plugin = building_plugin(app);
        match self.is_games {
            true => declare_lasting(app, key, self.rust_type, self),
            false => declare(app, key, self.rust_type, self),
        }
    }

    /// The sections that are restored and saved.
    pub fn active(world: &World) -> Vec<Self> {
        let declarations = world.resource::<Declarations>();
        let mut types: Vec<Self> = declarations.iter().cloned().collect();
        for retired in Self::retired_in_use(world) {
            let overlaps = |it: &Self| it.name == retired.name || it.type_id == retired.type_id;
            if !types.iter().any(overlaps) {
                types.push(retired.clone());
            }
        }
        types
    }

    /// Those of removed plugins whose resource exists, or whose component any code has named.
    pub fn retired_in_use(world: &World) -> impl Iterator<Item = &Self> {
        (world.resource::<Declarations>().retired()).filter(|it: &&Self| {
            let id = it.type_id.and_then(|id| world.components().get_id(id));
            id.is_some_and(|id| !it.is_for_world() || world.contains_resource_by_id(id))
        })
    }

    pub fn is_companion(&self) -> bool {
        matches!(self.place, Place::SavedEntities { .. })
    }

    pub fn is_for_world(&self) -> bool {
        self.place == Place::World
    }

    /// The component, if it is one that makes its entity a saved one.
    pub fn component_type(&self) -> Option<TypeId> {
        self.type_id.filter(|_| self.place == Place::Entities)
    }

    /// Whether an entity that has this component may be saved for it.
    pub fn may_save(&self, component: &ComponentInfo) -> bool {
        self.place == Place::Entities
            && match self.type_id {
                Some(own) => component.type_id() == Some(own),
                None => *component.name() == *self.rust_type,
            }
    }

    pub fn saver(&self) -> BoxedSystem {
        (self.make_saver)(self.clone())
    }

    /// Leaving one section out would split a commit, so an oversized one voids the whole tick.
    fn write(&self, sections: &mut Sections, data: Vec<u8>, blame: &mut Blame) {
        let (name, bytes) = (&self.name, data.len());
        if bytes <= MAX_SECTION_BYTES {
            return sections.write(name, self.version, data);
        }
        let why = format!("section `{name}` has {bytes} bytes; the limit is {MAX_SECTION_BYTES}");
        blame.on(&self.plugin, why);
    }

    /// A command that writes the section, and makes the entity a saved one if it is not yet.
    fn begin_saving(self: Arc<Self>, entity: Entity, data: Vec<u8>) -> impl FnOnce(&mut World) {
        move |world| {
            if world.get::<Sections>(entity).is_none() {
                identify(world, entity);
                world.entity_mut(entity).insert(Sections::default());
                world.resource_mut::<NewlySaved>().0.push(entity);
            }
            world.resource_scope(|world, mut blame: Mut<Blame>| {
                (world.get_mut(entity))
                    .map(|mut sections| self.write(&mut sections, data, &mut blame))
            });
        }
    }

    /// `encode` gives `None` for an entity that is to have no such section.
    fn component_saver<C: Component>(
        self,
        encode: impl Fn(&C, Option<&Stored>) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> BoxedSystem {
        let own = Arc::new(self);
        boxed(
            move |mut changed: Query<
                (Entity, &C, Option<&mut Sections>),
                (Changed<C>, Or<(Without<Transient>, With<Character>)>),
            >,
                  mut without: Query<&mut Sections, Without<C>>,
                  mut blame: ResMut<Blame>,
                  mut commands: Commands| {
                for (entity, value, sections) in &mut changed {
                    let stored = sections.as_ref().and_then(|it| it.get(&own.name));
                    match (encode(value, stored), sections) {
                        (Some(data), Some(mut all)) => own.write(&mut all, data, &mut blame),
                        (Some(data), None) => {
                            commands.queue(own.clone().begin_saving(entity, data))
                        }
                        (None, Some(mut all)) => all.remove(&own.name),
                        (None, None) => {}
                    }
                }
                for mut sections in &mut without {
                    sections.remove(&own.name);
                }
            },
        )
    }

    fn resource_saver<R: Resource>(
        self,
        encode: impl Fn(&R, Option<&Stored>) -> Vec<u8> + Send + Sync + 'static,
    ) -> BoxedSystem {
        boxed(
            move |value: Option<Res<R>>,
                  mut all: ResMut<WorldSections>,
                  mut blame: ResMut<Blame>| match value {
                Some(value) if value.is_changed() => {
                    let data = encode(&value, all.own.get(&self.name));
                    self.write(&mut all.own, data, &mut blame);
                }
                Some(_) => {}
                None => all.own.remove(&self.name),
            },
        )
    }

    fn of_game<T: Described>(
        place: Place,
        section: Section<T>,
        restore: fn(&mut World, Option<Entity>, T),
        make_saver: fn(Self) -> BoxedSystem,
    ) -> Self {
        let (name, version) = (section.name.as_str().into(), section.version);
        let section = Arc::new(section);
        let checked = section.clone();
        Self {
            name,
            plugin: String::new(),
            is_games: true,
            check: Arc::new(move |version, data| checked.read(version, data).map(drop)),
            restore: Arc::new(move |world, entity, stored| {
                let (value, has_foreign_fields) = section.read(stored.version, &stored.data)?;
                restore(world, entity, value);
                Ok(has_foreign_fields)
            }),
            version,
            rust_type: type_name::<T>(),
            type_id: Some(TypeId::of::<T>()),
            place,
            make_saver: Arc::new(make_saver),
        }
    }

    fn built_in<M: Message + Default + 'static>(
        name: &str,
        place: Place,
        restore: impl Fn(&mut World, Option<Entity>, M) + Send + Sync + 'static,
        make_saver: impl Fn(Self) -> BoxedSystem + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            plugin: String::new(),
            is_games: false,
            check: Arc::new(|version, data| read_built_in::<M>(version, data).map(drop)),
            restore: Arc::new(move |world, entity, stored| {
                restore(world, entity, read_built_in(stored.version, &stored.data)?);
                Ok(false)
            }),
            version: 1,
            rust_type: type_name::<M>(),
            type_id: None,
            place,
            make_saver: Arc::new(make_saver),
        }
    }
}

fn read_built_in<M: Message + Default>(version: u32, data: &[u8]) -> Result<M, Rejection> {
    check_version(1, version)?;
    M::decode(data).map_err(Rejection::new)
}

fn boxed<Marker>(system: impl IntoSystem<(), (), Marker>) -> BoxedSystem {
    Box::new(IntoSystem::into_system(system))
}

//! One kind of section, with its Rust type erased: how to check, restore and save it.

use std::{
    any::{TypeId, type_name},
    sync::Arc,
};

use bevy_app::App;
use bevy_ecs::{prelude::*, system::BoxedSystem};
use evershard_protocol::proto::Described;
use prost::Message;

use super::{MAX_SECTION_BYTES, Section, Transient, partial::Review, section::read_current};
use crate::{
    basics::{
        Character, StableId,
        stable_id::{IdRegistry, identify},
    },
    game_spec::PERSISTENCE,
    plugin_host::{building_plugin, declare},
    world::{
        Blame,
        sections::{Care, Sections, Stored, WorldSections},
    },
};

type Check = Arc<dyn Fn(u32, &[u8]) -> Result<(), String> + Send + Sync>;
/// Is given the entity, or `None` for a resource.
type Restore =
    Arc<dyn Fn(&mut World, Option<Entity>, &Stored) -> Result<Care, String> + Send + Sync>;
type MakeSaver = Arc<dyn Fn(&SectionType) -> BoxedSystem + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// On entities, which it makes saved ones.
    Entities,
    /// On entities that are saved anyway.
    SavedEntities {
        characters: bool,
    },
    World,
}

#[derive(Clone)]
pub(crate) struct SectionType {
    name: Arc<str>,
    rust_type: &'static str,
    /// The component that makes its entity a saved one, or a game's resource.
    type_id: Option<TypeId>,
    /// A game declared it, with `persist` or `persist_resource`.
    is_games: bool,
    plugin: String,
    place: Place,
    check: Check,
    restore: Restore,
    make_saver: MakeSaver,
}

/// Makes a section known for as long as the plugin being built runs.
pub(crate) fn declare_section(app: &mut App, mut section_type: SectionType) {
    let name = section_type.name.clone();
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    assert!(
        (1..=80).contains(&name.len()) && name.bytes().all(allowed),
        "{name:?} is not a section name: use letters, digits, `_`, `-` and `.`"
    );
    section_type.plugin = building_plugin(app).unwrap_or_default().to_owned();
    declare(
        app,
        format!("the section `{name}`"),
        section_type.rust_type.into(),
        Arc::new(section_type),
    );
}

impl SectionType {
    /// A game's component.
    pub(super) fn component<C: Component + Described>(section: Section<C>) -> Self {
        let section = Arc::new(section);
        let reader = section.clone();
        let restore = move |world: &mut World, entity: Option<Entity>, stored: &Stored| {
            let (value, care) = reader.read(stored.version, &stored.data)?;
            entity.map(|entity| world.entity_mut(entity).insert(value).id());
            Ok(care)
        };
        Self::described(
            Place::Entities,
            section.clone(),
            Arc::new(restore),
            move |own| {
                let (own, section) = (own.clone(), section.clone());
                boxed(
                    move |mut changed: Query<
                        (Entity, &C, Option<&mut Sections>),
                        (Changed<C>, Or<(Without<Transient>, With<Character>)>),
                    >,
                          mut without: Query<&mut Sections, Without<C>>,
                          mut blame: ResMut<Blame>,
                          mut commands: Commands| {
                        for (entity, value, sections) in &mut changed {
                            let data = section.write(
                                value,
                                sections
                                    .as_ref()
                                    .and_then(|sections| sections.get(&own.name)),
                            );
                            if !own.fits(&data, &mut blame) {
                                continue;
                            }
                            match sections {
                                Some(mut sections) => {
                                    sections.write(&own.name, section.version, data)
                                }
                                None => {
                                    let (name, version) = (own.name.clone(), section.version);
                                    commands.queue(move |world: &mut World| {
                                        begin_saving(world, entity, &name, version, data)
                                    });
                                }
                            }
                        }
                        for mut sections in &mut without {
                            sections.remove(&own.name);
                        }
                    },
                )
            },
        )
    }

    /// A game's resource.
    pub(super) fn resource<R: Resource + Described>(section: Section<R>) -> Self {
        let section = Arc::new(section);
        let reader = section.clone();
        let restore = move |world: &mut World, _: Option<Entity>, stored: &Stored| {
            let (value, care) = reader.read(stored.version, &stored.data)?;
            world.insert_resource(value);
            Ok(care)
        };
        Self::described(
            Place::World,
            section.clone(),
            Arc::new(restore),
            move |own| {
                let section = section.clone();
                own.resource_saver(section.version, move |value, stored| {
                    section.write(value, stored)
                })
            },
        )
    }

    /// One of Evershard's own resources, saved as an `M`.
    pub fn built_in_resource<R: Resource, M: Message + Default + 'static>(
        name: &str,
        save: fn(&R) -> M,
        restore: fn(M) -> R,
    ) -> Self {
        let restore = move |world: &mut World, _: Option<Entity>, saved: M| {
            world.insert_resource(restore(saved))
        };
        Self::built_in(name, Place::World, restore, move |own| {
            own.resource_saver(1, move |value, _| save(value).encode_to_vec())
        })
    }

    /// A part of one of Evershard's own resources, so that it is written only when it changes.
    pub fn part_of_resource<R, M>(name: &str, save: fn(&R) -> M, restore: fn(&mut R, M)) -> Self
    where
        R: Resource<Mutability = bevy_ecs::component::Mutable>,
        M: Message + Default + 'static,
    {
        let restore = move |world: &mut World, _: Option<Entity>, saved: M| {
            restore(&mut world.resource_mut::<R>(), saved)
        };
        Self::built_in(name, Place::World, restore, move |own| {
            own.resource_saver(1, move |value, _| save(value).encode_to_vec())
        })
    }

    /// One of Evershard's own components, saved as an `M` with the world's saved entities.
    pub fn companion<C: Component, M: Message + Default + 'static>(
        name: &str,
        save: fn(&C) -> M,
        restore: fn(M) -> C,
    ) -> Self {
        let restore = move |world: &mut World, entity: Option<Entity>, saved: M| {
            entity.map(|entity| world.entity_mut(entity).insert(restore(saved)).id());
        };
        Self::built_in(
            name,
            Place::SavedEntities { characters: false },
            restore,
            move |own| {
                let own = own.clone();
                boxed(
                    move |mut saved: Query<(Option<Ref<C>>, &mut Sections, Has<Character>)>,
                          mut blame: ResMut<Blame>| {
                        for (value, mut sections, is_character) in &mut saved {
                            match value {
                                _ if is_character
                                    && own.place
                                        == (Place::SavedEntities { characters: false }) => {}
                                Some(value) if value.is_changed() || sections.is_added() => {
                                    let data = save(&value).encode_to_vec();
                                    if own.fits(&data, &mut blame) {
                                        sections.write(&own.name, 1, data);
                                    }
                                }
                                Some(_) => {}
                                None => sections.remove(&own.name),
                            }
                        }
                    },
                )
            },
        )
    }

    /// Saves a companion on characters too.
    pub fn on_characters(self) -> Self {
        Self {
            place: Place::SavedEntities { characters: true },
            ..self
        }
    }

    /// A companion, on characters too, with a saving system of its own.
    pub fn custom<M, Marker, S>(
        name: &str,
        restore: fn(&mut EntityWorldMut, M),
        saver: fn() -> S,
    ) -> Self
    where
        M: Message + Default + 'static,
        S: IntoSystem<(), (), Marker> + 'static,
    {
        let restore = move |world: &mut World, entity: Option<Entity>, saved: M| {
            if let Some(entity) = entity {
                restore(&mut world.entity_mut(entity), saved);
            }
        };
        Self::built_in(
            name,
            Place::SavedEntities { characters: true },
            restore,
            move |_| boxed(saver()),
        )
    }

    /// State of the world that is not in the `World`, and so is encoded at every commit.
    #[cfg(feature = "scripting")]
    pub fn outside_the_world<M: Message + Default + 'static>(
        name: &str,
        save: impl Fn() -> M + Clone + Send + Sync + 'static,
        check: fn(M) -> Result<(), String>,
        restore: impl Fn(M) + Send + Sync + 'static,
    ) -> Self {
        let restore = move |_: &mut World, _: Option<Entity>, saved: M| restore(saved);
        let outside = Self::built_in(name, Place::World, restore, move |own| {
            let (own, save) = (own.clone(), save.clone());
            boxed(
                move |mut sections: ResMut<WorldSections>, mut blame: ResMut<Blame>| {
                    let data = save().encode_to_vec();
                    if own.fits(&data, &mut blame) {
                        sections.0.write(&own.name, 1, data);
                    }
                },
            )
        });
        Self {
            check: Arc::new(move |version, data| check(read_current(1, version, data)?)),
            ..outside
        }
    }

    /// A component without data, which makes its entity a saved one for good.
    #[cfg(feature = "scripting")]
    pub fn marker<C: Component + Default>(name: &str) -> Self {
        let restore = |world: &mut World, entity: Option<Entity>, (): ()| {
            entity.map(|entity| world.entity_mut(entity).insert(C::default()).id());
        };
        let marker = Self::built_in(name, Place::Entities, restore, |own| {
            let name = own.name.clone();
            boxed(
                move |mut added: Query<(Entity, Option<&mut Sections>), Added<C>>,
                      mut commands: Commands| {
                    for (entity, sections) in &mut added {
                        let name = name.clone();
                        match sections {
                            Some(mut sections) => sections.write(&name, 1, Vec::new()),
                            None => commands.queue(move |world: &mut World| {
                                begin_saving(world, entity, &name, 1, Vec::new())
                            }),
                        }
                    }
                },
            )
        });
        Self {
            type_id: Some(TypeId::of::<C>()),
            ..marker
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_companion(&self) -> bool {
        matches!(self.place, Place::SavedEntities { .. })
    }

    pub(super) fn is_for_world(&self) -> bool {
        self.place == Place::World
    }

    /// The component, if it is one that makes its entity a saved one.
    pub(super) fn component_type(&self) -> Option<TypeId> {
        self.type_id.filter(|_| self.place == Place::Entities)
    }

    /// Whether other plugins can go on using its type once its own has gone.
    pub(super) fn outlives_plugin(&self) -> bool {
        self.is_games
    }

    /// Whether the resource exists, or any code has named the component in this world.
    pub(super) fn is_in_use(&self, world: &World) -> bool {
        let id = self.type_id.and_then(|id| world.components().get_id(id));
        id.is_some_and(|id| !self.is_for_world() || world.contains_resource_by_id(id))
    }

    /// Whether both have the same name or the same type.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.name == other.name || (self.type_id.is_some() && self.type_id == other.type_id)
    }

    /// Whether what was restored for one holds for the other. Components stay on their entities
    /// when their plugin is built again; a resource may have been made anew.
    pub(super) fn is(&self, other: &Self) -> bool {
        let component = self.component_type();
        Arc::ptr_eq(&self.name, &other.name)
            || (self.name == other.name
                && component.is_some()
                && component == other.component_type())
    }

    pub(super) fn check(&self, version: u32, data: &[u8]) -> Result<(), String> {
        (self.check)(version, data)
    }

    /// What the operator is told of a section of this entity, or of the world itself.
    pub(super) fn unreadable(&self, entity: Option<StableId>, why: &str) -> String {
        let owner = entity.map_or("the world".into(), |it| format!("entity {}", it.id));
        format!(
            "the section `{}` of {owner} cannot be read by plugin `{}`, and was left as it is: {why}",
            self.name, self.plugin
        )
    }

    pub(super) fn restore_world(&self, world: &mut World) {
        let stored = world.resource::<WorldSections>().0.get(&self.name).cloned();
        if let Some(stored) = stored.filter(|_| self.place == Place::World) {
            let care = self.restore(world, None, &stored);
            world
                .resource_mut::<WorldSections>()
                .0
                .take_care(&self.name, care);
        }
    }

    pub(super) fn restore_entity(&self, world: &mut World, entity: Entity) {
        let stored = world
            .get::<Sections>(entity)
            .and_then(|sections| sections.get(&self.name))
            .cloned();
        if let Some(stored) = stored.filter(|_| self.place != Place::World) {
            let care = self.restore(world, Some(entity), &stored);
            if let Some(mut sections) = world.get_mut::<Sections>(entity) {
                sections.take_care(&self.name, care);
            }
        }
    }

    pub(super) fn saver(&self) -> BoxedSystem {
        (self.make_saver)(self)
    }

    /// The section has passed its check as a rule. If it fails all the same, this tick is never
    /// committed, so the bytes stay.
    fn restore(&self, world: &mut World, entity: Option<Entity>, stored: &Stored) -> Care {
        (self.restore)(world, entity, stored).unwrap_or_else(|why| {
            let id = entity.and_then(|entity| world.resource::<IdRegistry>().id_of(entity));
            (world.resource_mut::<Blame>()).on(PERSISTENCE, self.unreadable(id, &why));
            Care::None
        })
    }

    /// Leaving one section out would split a commit, so an oversized one voids the whole tick.
    fn fits(&self, data: &[u8], blame: &mut Blame) -> bool {
        if data.len() > MAX_SECTION_BYTES {
            let message = format!(
                "section `{}` has {} bytes; the limit is {MAX_SECTION_BYTES}",
                self.name,
                data.len()
            );
            blame.on(&self.plugin, message);
        }
        data.len() <= MAX_SECTION_BYTES
    }

    fn resource_saver<R: Resource>(
        &self,
        version: u32,
        encode: impl Fn(&R, Option<&Stored>) -> Vec<u8> + Send + Sync + 'static,
    ) -> BoxedSystem {
        let own = self.clone();
        boxed(
            move |value: Option<Res<R>>,
                  mut sections: ResMut<WorldSections>,
                  mut blame: ResMut<Blame>| match value {
                Some(value) if value.is_changed() => {
                    let data = encode(&value, sections.0.get(&own.name));
                    if own.fits(&data, &mut blame) {
                        sections.0.write(&own.name, version, data);
                    }
                }
                Some(_) => {}
                None => sections.0.remove(&own.name),
            },
        )
    }

    fn described<T: Described>(
        place: Place,
        section: Arc<Section<T>>,
        restore: Restore,
        make_saver: impl Fn(&Self) -> BoxedSystem + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: section.name.as_str().into(),
            rust_type: type_name::<T>(),
            type_id: Some(TypeId::of::<T>()),
            is_games: true,
            plugin: String::new(),
            place,
            check: Arc::new(move |version, data| section.read(version, data).map(drop)),
            restore,
            make_saver: Arc::new(make_saver),
        }
    }

    fn built_in<M: Message + Default + 'static>(
        name: &str,
        place: Place,
        restore: impl Fn(&mut World, Option<Entity>, M) + Send + Sync + 'static,
        make_saver: impl Fn(&Self) -> BoxedSystem + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            rust_type: type_name::<M>(),
            type_id: None,
            is_games: false,
            plugin: String::new(),
            place,
            check: Arc::new(|version, data| read_current::<M>(1, version, data).map(drop)),
            restore: Arc::new(move |world, entity, stored| {
                restore(
                    world,
                    entity,
                    read_current(1, stored.version, &stored.data)?,
                );
                Ok(Care::None)
            }),
            make_saver: Arc::new(make_saver),
        }
    }
}

pub(super) fn boxed<Marker>(system: impl IntoSystem<(), (), Marker>) -> BoxedSystem {
    Box::new(IntoSystem::into_system(system))
}

/// Makes an entity a saved one, with its first section.
fn begin_saving(world: &mut World, entity: Entity, name: &str, version: u32, data: Vec<u8>) {
    identify(world, entity);
    let mut sections = Sections::default();
    sections.write(name, version, data);
    world.entity_mut(entity).insert(sections);
    world.resource_mut::<Review>().newly_saved.push(entity);
}

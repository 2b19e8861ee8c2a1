//! An entity with very many components. Their types are made at run time, to spare the compiler.

use std::sync::Arc;

use prost_reflect::{
    DescriptorPool,
    prost_types::{DescriptorProto, FileDescriptorProto},
};

use crate::{prelude::*, testing::TestWorld};

const TYPES: usize = 127;

/// Stands for all the types.
#[derive(Component)]
struct Everything;

/// Every third type is for the owner alone.
fn many_types(app: &mut App) {
    let message = |index| DescriptorProto {
        name: Some(format!("Part{index}")),
        ..DescriptorProto::default()
    };
    let mut pool = DescriptorPool::new();
    let file = FileDescriptorProto {
        name: Some("parts.proto".into()),
        message_type: (0..TYPES).map(message).collect(),
        ..FileDescriptorProto::default()
    };
    pool.add_file_descriptor_proto(file).unwrap();
    for (index, descriptor) in pool.all_messages().enumerate() {
        let audience = [Audience::Owner, Audience::InRange, Audience::Everyone][index % 3];
        let component = ComponentType {
            descriptor,
            packed: Vec::new(),
            plugin: String::new(),
            make_collector: Arc::new(move || {
                let collect = move |new: Query<Entity, Added<Everything>>| {
                    Vec::from_iter(
                        new.iter()
                            .map(|it| (it, ComponentChange::Set(audience, Vec::new()))),
                    )
                };
                Box::new(IntoSystem::into_system(collect))
            }),
        };
        declare(app, format!("part {index:03}"), "", component);
    }
}

#[test]
fn each_of_127_components_reaches_its_audience_and_one_more_is_refused_by_name() {
    let mut world = TestWorld::new().with(many_types).recover_from_panics();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let entity = world.spawn((Everything, Position::default(), Owner(world.id(ada))));
    world.run_ticks(2);
    let id = world.id_of(entity).unwrap().into();
    let seen = |player| world.view(player).entity(id).unwrap().components().count();
    assert_eq!((seen(ada), seen(bob)), (127, 84));

    world.world_mut().entity_mut(entity).insert(Name::default());
    world.run_ticks(1);
    let message = &world.panics()[0].message;
    assert!(message.contains("a Name is one too many"), "{message}");
}

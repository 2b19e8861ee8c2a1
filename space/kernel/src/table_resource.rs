//! A smaller form of Bevy's resources.

/// Use this in place of `#[derive(Resource)]` for a resource that most worlds have.
///
/// The derive keeps a resource in a sparse set, which Bevy makes with room for 64 values. A table
/// has room for 4, and a space has hundreds of worlds.
#[macro_export]
macro_rules! table_resource {
    ($name:ty) => {
        impl ::bevy_ecs::resource::Resource for $name {}

        impl ::bevy_ecs::component::Component for $name {
            const STORAGE_TYPE: ::bevy_ecs::component::StorageType =
                ::bevy_ecs::component::StorageType::Table;
            type Mutability = ::bevy_ecs::component::Mutable;

            fn register_required_components(
                id: ::bevy_ecs::component::ComponentId,
                required: &mut ::bevy_ecs::component::RequiredComponentsRegistrator,
            ) {
                required.register_required(move || ::bevy_ecs::resource::IsResource::new(id));
            }
        }
    };
}

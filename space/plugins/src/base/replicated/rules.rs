use std::{any::type_name, ops::RangeInclusive, sync::Arc, time::Duration};

use evershard_kernel::prelude::*;
use evershard_protocol::{
    proto::world::PackedField,
    wire::{packed::MAX_BITS, short_name},
};
use prost_reflect::Kind;

use super::{
    Audience, AudienceEditor, AudienceOf, ComponentType,
    changes::{Throttle, collector},
};
use crate::base::{descriptors, registry};

/// How a component is replicated: to whom, in how many bits, and how often.
///
/// A throttle delays values and never loses the last one.
pub struct ComponentRules<C> {
    audience: Audience,
    packed: Vec<PackedField>,
    interval: Duration,
    threshold: Option<fn(&C, &C) -> bool>,
}

impl<C: Component + Described> ComponentRules<C> {
    /// As protobuf, whenever it changes.
    pub fn new(audience: Audience) -> Self {
        Self {
            audience,
            packed: Vec::new(),
            interval: Duration::ZERO,
            threshold: None,
        }
    }

    /// Sends a `float` field as one of 2^`bits` even steps across `range`, to which it is clamped.
    ///
    /// # Panics
    ///
    /// If there is no such field, the range is empty, or `bits` is not from 1 to 24.
    #[must_use]
    pub fn quantised(self, field: &str, range: RangeInclusive<f32>, bits: u32) -> Self {
        let (min, max) = range.into_inner();
        assert!(
            min < max && (max - min).is_finite(),
            "the range of `{field}` is empty or endless"
        );
        assert!(
            (1..=MAX_BITS).contains(&bits),
            "`{field}` can have 1 to {MAX_BITS} bits, not {bits}"
        );
        let number = 0;
        self.pack(
            field,
            PackedField {
                number,
                bits,
                min,
                max,
            },
        )
    }

    /// Sends a `float` field in 16 bits: about three digits, up to 65,504.
    ///
    /// # Panics
    ///
    /// If there is no such field.
    #[must_use]
    pub fn half_float(self, field: &str) -> Self {
        self.pack(field, PackedField::default())
    }

    /// Sends at most one value of each entity in this time.
    #[must_use]
    pub fn at_most_every(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Sends a value only if `differs(last_sent, new)`, or once it has not changed for half a second.
    #[must_use]
    pub fn when(self, differs: fn(&C, &C) -> bool) -> Self {
        Self {
            threshold: Some(differs),
            ..self
        }
    }

    fn pack(mut self, name: &str, packed: PackedField) -> Self {
        let field = descriptors::of::<C>().get_field_by_name(name);
        let field = field.filter(|field| {
            field.kind() == Kind::Float && !field.is_list() && !field.supports_presence()
        });
        let number = field
            .unwrap_or_else(|| panic!("{} has no plain float field named `{name}`", C::NAME))
            .number();
        self.packed.retain(|earlier| earlier.number != number);
        self.packed.push(PackedField { number, ..packed });
        self
    }

    pub(crate) fn declare(self, app: &mut App) {
        registry::add_component::<C>(app);
        // At once, so that it counts as in use if the plugin that persists it has been removed.
        app.world_mut().register_component::<C>();
        let descriptor = descriptors::of::<C>();
        let name = short_name(descriptor.full_name()).to_owned();
        assert!(
            !["Position", "Facing"].contains(&name.as_str()),
            "clients know Evershard's own component as `{name}`"
        );
        if app
            .world()
            .get_resource::<WorldInfo>()
            .is_some_and(|it| it.region().is_some())
        {
            let editor = AudienceEditor {
                name: C::full_name(),
                get: |entity| entity.get::<AudienceOf<C>>().map(|it| it.audience),
                set: |entity, audience| _ = entity.insert(AudienceOf::<C>::new(audience)),
            };
            declare(
                app,
                format!("the audience of `{name}`"),
                type_name::<C>(),
                editor,
            );
        }
        let component = ComponentType {
            descriptor,
            packed: self.packed.clone(),
            plugin: building_plugin(app),
            make_collector: Arc::new(move || {
                let Self {
                    interval,
                    threshold,
                    ..
                } = self;
                collector(
                    self.audience,
                    self.packed.clone(),
                    Throttle {
                        interval,
                        threshold,
                    },
                )
            }),
        };
        let key = format!("the component `{name}`");
        declare(app, key, type_name::<C>(), component);
    }
}

//! Components that a client can write, and their validators.

use std::{any::TypeId, marker::PhantomData, time::Duration};

use bevy_ecs::component::Mutable;
use evershard_protocol::{
    proto::authority as wire, terrain::PLANE_LIMIT, wire::orientation::normalised,
};
use prost::Message;
use prost_reflect::{DynamicMessage, Value};

use crate::prelude::*;

/// What fits a datagram. A client could send more on a stream.
const MAX_WRITE_BYTES: usize = 900;

/// A component that can be delegated: [`Position`], [`Facing`], [`Orientation`], or any message of the game.
pub trait Delegable: Component<Mutability = Mutable> + Codec {}

impl<C: Component<Mutability = Mutable> + Codec> Delegable for C {}

/// Not exported, so that no other type can be [`Delegable`].
pub trait Codec: Sized {
    const WIRE_NAME: &'static str;
    fn to_wire(&self) -> Vec<u8>;
    fn from_wire(bytes: &[u8]) -> Result<Self, Rejection>;
}

impl<C: Described> Codec for C {
    const WIRE_NAME: &'static str = C::NAME;

    fn to_wire(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    fn from_wire(bytes: &[u8]) -> Result<Self, Rejection> {
        let invalid = |_| format!("that is not a valid {}", C::NAME);
        let message = DynamicMessage::decode(descriptors::of::<C>(), bytes).map_err(invalid)?;
        // NaN passes a validator that refuses what is too large.
        if !is_finite(&Value::Message(message)) {
            return Err(format!("a number in that {} is not finite", C::NAME).into());
        }
        Ok(C::decode(bytes).map_err(invalid)?)
    }
}

fn is_finite(value: &Value) -> bool {
    match value {
        Value::F32(number) => number.is_finite(),
        Value::F64(number) => number.is_finite(),
        Value::Message(message) => message.fields().all(|(_, value)| is_finite(value)),
        Value::List(items) => items.iter().all(is_finite),
        Value::Map(entries) => entries.values().all(is_finite),
        _ => true,
    }
}

impl Codec for Position {
    const WIRE_NAME: &'static str = "Position";

    fn to_wire(&self) -> Vec<u8> {
        let Self { x, y, z } = *self;
        wire::Position { x, y, z }.encode_to_vec()
    }

    fn from_wire(bytes: &[u8]) -> Result<Self, Rejection> {
        let wire::Position { x, y, z } =
            Message::decode(bytes).map_err(|_| "that is not a valid Position")?;
        let is_near = [x, y, z].iter().all(|axis| axis.abs() <= PLANE_LIMIT);
        (is_near.then_some(Self { x, y, z }))
            .ok_or_else(|| format!("a Position is within {PLANE_LIMIT} tiles of the origin").into())
    }
}

impl Codec for Facing {
    const WIRE_NAME: &'static str = "Facing";

    fn to_wire(&self) -> Vec<u8> {
        wire::Facing { yaw: self.yaw }.encode_to_vec()
    }

    fn from_wire(bytes: &[u8]) -> Result<Self, Rejection> {
        let facing = wire::Facing::decode(bytes).ok();
        let facing = facing.filter(|facing| facing.yaw.is_finite());
        let yaw = facing.ok_or("that is not a valid Facing")?.yaw;
        let yaw = yaw.rem_euclid(std::f32::consts::TAU);
        Ok(Self { yaw })
    }
}

impl Codec for Orientation {
    const WIRE_NAME: &'static str = "Orientation";

    fn to_wire(&self) -> Vec<u8> {
        let Self { x, y, z, w } = *self;
        wire::Orientation { x, y, z, w }.encode_to_vec()
    }

    fn from_wire(bytes: &[u8]) -> Result<Self, Rejection> {
        let sent = wire::Orientation::decode(bytes).ok();
        let unit = sent.and_then(|it| normalised([it.x, it.y, it.z, it.w]));
        Ok(unit.ok_or("that is not a valid Orientation")?.into())
    }
}

/// A client's write, for a validator to judge. Every number in it is finite.
pub struct Proposal<'a, C> {
    /// What the client wants.
    pub new: &'a C,
    /// What the server has.
    pub old: &'a C,
    /// Since the client's last write of it was taken, or since the grant or the server's own
    /// write: at least a tick. Packets bunch up, so leave a limit on speed some slack.
    pub elapsed: Duration,
    /// The entity that is written.
    pub entity: EntityRef<'a>,
    /// The character whose client writes.
    pub writer: EntityRef<'a>,
    /// For the map, and anything else.
    pub world: &'a World,
}

/// Makes a validated write.
pub(super) type Apply = Box<dyn FnOnce(&mut EntityWorldMut)>;

/// One delegated component, with its type erased.
pub(super) trait Field: Send + Sync {
    fn name(&self) -> &'static str;
    fn component(&self) -> TypeId;
    fn read(&self, entity: EntityRef) -> Option<Vec<u8>>;
    fn validate(&self, write: Proposal<()>, bytes: &[u8]) -> Result<Apply, Rejection>;
}

pub(super) struct Validated<C, F>(pub F, pub PhantomData<fn() -> C>);

impl<C, F> Field for Validated<C, F>
where
    C: Delegable,
    F: Fn(&Proposal<'_, C>) -> Result<(), String> + Send + Sync,
{
    fn name(&self) -> &'static str {
        C::WIRE_NAME
    }

    fn component(&self) -> TypeId {
        TypeId::of::<C>()
    }

    fn read(&self, entity: EntityRef) -> Option<Vec<u8>> {
        entity.get::<C>().map(C::to_wire)
    }

    fn validate(&self, write: Proposal<()>, bytes: &[u8]) -> Result<Apply, Rejection> {
        let name = C::WIRE_NAME;
        if bytes.len() > MAX_WRITE_BYTES {
            return Err(format!("a {name} has at most {MAX_WRITE_BYTES} bytes").into());
        }
        let new = C::from_wire(bytes)?;
        let old = write.entity.get::<C>();
        let old = old.ok_or_else(|| format!("the entity has no {name}"))?;
        let proposal = Proposal {
            new: &new,
            old,
            elapsed: write.elapsed,
            entity: write.entity,
            writer: write.writer,
            world: write.world,
        };
        ask_game(|| (self.0)(&proposal))?;
        // Clients repeat their values, which is no change.
        let differs = new.to_wire() != old.to_wire();
        Ok(Box::new(move |entity| {
            if let Some(mut value) = entity.get_mut::<C>().filter(|_| differs) {
                *value = new;
            }
        }))
    }
}

/// The game changes nothing here, so a panic that a client provokes need not cost the world a tick.
pub(super) fn ask_game(question: impl FnOnce() -> Result<(), String>) -> Result<(), Rejection> {
    Ok(guarded(question).map_err(|_| "the game could not decide")??)
}

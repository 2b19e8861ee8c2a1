//! Being the primary of an entity, in a game that runs the `authority` plugin.
//!
//! ```no_run
//! use evershard_client::{CallRefused, Client};
//!
//! /// Call it every tick, also while nothing moves.
//! fn drive(client: &Client, x: f32, z: f32) -> Result<(), CallRefused> {
//!     for offer in client.offers() {
//!         client.call(&offer.accept())?;
//!     }
//!     client.write(client.grants().iter().map(|grant| grant.update().position(x, 0.0, z)))
//! }
//! ```
//!
//! The messages are ordinary calls, so a test world's players can make them too.

use evershard_protocol::proto::authority as wire;
use prost::Name;
pub use wire::AuthorityTerm;

use crate::{CallRefused, Client, NetId, View};

/// The most that an unreliable call holds.
const MAX_CALL_BYTES: usize = 1000;

/// An entity that the client is the primary of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// Which.
    pub entity: NetId,
    /// When it changes, the client's own values do not stand: go on from those in the view.
    pub term: u32,
    /// What the client may write, by short name.
    pub components: Vec<String>,
}

/// An entity that the client may become the primary of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer(Grant);

/// New values for one entity. The server takes all of them, or none.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Update(wire::Update);

/// What this view's client holds, of the entities that it sees.
pub fn grants(view: &View) -> Vec<Grant> {
    listed(view, false).collect()
}

/// What this view's client is offered, of the entities that it sees.
pub fn offers(view: &View) -> Vec<Offer> {
    listed(view, true).map(Offer).collect()
}

/// The call that asks to be an entity's primary. Its outcome says why not.
pub fn request(entity: NetId) -> impl Name {
    wire::RequestAuthority { entity: entity.0 }
}

fn listed(view: &View, offered: bool) -> impl Iterator<Item = Grant> {
    let all = view.me().and_then(|me| me.get::<wire::Authorities>());
    (all.unwrap_or_default().grants.into_iter())
        .filter(move |it| it.offered == offered && view.entity(NetId(it.entity)).is_some())
        .map(|it| Grant {
            entity: NetId(it.entity),
            term: it.term,
            components: it.components,
        })
}

impl Grant {
    /// An update without values yet. Even so it keeps the grant.
    pub fn update(&self) -> Update {
        Update(wire::Update {
            entity: self.entity.0,
            term: self.term,
            values: Vec::new(),
        })
    }
}

impl Offer {
    /// What the client would hold.
    pub fn grant(&self) -> &Grant {
        &self.0
    }

    /// The call that takes it. A second one is refused, and does no harm.
    pub fn accept(&self) -> impl Name + use<> {
        wire::AcceptAuthority {
            entity: self.0.entity.0,
            term: self.0.term,
        }
    }

    /// The call that turns it down.
    pub fn decline(&self) -> impl Name + use<> {
        self.0.update().into_release()
    }
}

impl Update {
    /// With one of the game's components.
    pub fn set<C: Name>(mut self, value: &C) -> Self {
        self.0.values.push(wire::Value {
            component: C::NAME.to_owned(),
            data: value.encode_to_vec().into(),
        });
        self
    }

    /// With the `Position`. `y` is height.
    pub fn position(self, x: f32, y: f32, z: f32) -> Self {
        self.set(&wire::Position { x, y, z })
    }

    /// With the `Facing`.
    pub fn facing(self, yaw: f32) -> Self {
        self.set(&wire::Facing { yaw })
    }

    /// With the `Orientation`, a quaternion.
    pub fn orientation(self, [x, y, z, w]: [f32; 4]) -> Self {
        self.set(&wire::Orientation { x, y, z, w })
    }

    /// The unreliable call that writes it alone. [`Client::write`] puts many in one.
    pub fn into_write(self) -> impl Name {
        let updates = vec![self.0];
        wire::WriteDelegated { updates }
    }

    /// The reliable call that writes it and gives the grant up.
    pub fn into_release(self) -> impl Name {
        wire::ReleaseAuthority { last: Some(self.0) }
    }
}

impl Client {
    /// The entities that this client is the primary of, as far as it has heard.
    pub fn grants(&self) -> Vec<Grant> {
        self.live_view(grants).unwrap_or_default()
    }

    /// The entities that this client is offered.
    pub fn offers(&self) -> Vec<Offer> {
        self.live_view(offers).unwrap_or_default()
    }

    /// Sends updates in as few datagrams as will hold them. They can be lost, so send the present
    /// values every tick. Outside a world they are dropped, since their terms will be over.
    pub fn write(&self, updates: impl IntoIterator<Item = Update>) -> Result<(), CallRefused> {
        let calls = pack(updates)?;
        if self.is_closed() || self.live_view(|_| ()).is_some() {
            calls
                .iter()
                .try_for_each(|call| self.call(call).map(drop))?;
        }
        Ok(())
    }
}

fn pack(
    updates: impl IntoIterator<Item = Update>,
) -> Result<Vec<wire::WriteDelegated>, CallRefused> {
    let (mut calls, mut room) = (Vec::<wire::WriteDelegated>::new(), 0);
    for Update(update) in updates {
        let size = prost::encoding::message::encoded_len(1, &update);
        if size > MAX_CALL_BYTES {
            return Err(CallRefused(format!(
                "the update of entity {} has {size} bytes; the limit is {MAX_CALL_BYTES}",
                update.entity
            )));
        }
        if size > room {
            calls.push(wire::WriteDelegated::default());
            room = MAX_CALL_BYTES;
        }
        room -= size;
        let call = calls.last_mut().expect("there was room in one");
        call.updates.push(update);
    }
    Ok(calls)
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    fn update(entity: u64) -> Update {
        let grant = Grant {
            entity: NetId((1 << 52) + entity),
            term: 7,
            components: Vec::new(),
        };
        grant.update()
    }

    #[test]
    fn many_updates_share_a_few_datagrams_in_order() {
        let updates: Vec<_> = (0..64)
            .map(|it| update(it).position(1.0, 2.0, 3.0))
            .collect();
        let calls = pack(updates.clone()).unwrap();
        assert_eq!(calls.len(), 3);
        assert!(calls.iter().all(|it| it.encoded_len() <= MAX_CALL_BYTES));
        let sent = calls.into_iter().flat_map(|call| call.updates).map(Update);
        assert_eq!(sent.collect::<Vec<_>>(), updates);
    }

    #[test]
    fn an_update_that_fits_no_datagram_is_refused() {
        let name = "n".repeat(1000);
        let error = pack([update(0).set(&crate::Name { name })]).unwrap_err();
        assert!(error.0.ends_with("the limit is 1000"), "{error}");
    }
}

//! Delegated authority: a client holds an entity's primary replica, for chosen components.
//!
//! Add [`AuthorityPlugin`] to the game, and give the entity a [`Delegation`]. The client's side is
//! [`client::authority`](crate::client::authority).
//!
//! ```
//! use evershard::{authority::{AuthorityPlugin, Delegation}, client::authority, prelude::*};
//!
//! let mut world = TestWorld::new().with(AuthorityPlugin);
//! let ada = world.join("ada");
//! let delegation = Delegation::new()
//!     .component::<Position>(|write| match write.new.y {
//!         0.0..10.0 => Ok(()),
//!         _ => Err("a kite cannot fly there".into()),
//!     })
//!     .offered_to(world.entity(ada));
//! let kite = world.spawn((Position::default(), Audience::InRange, delegation));
//!
//! world.run_until(|world| !authority::offers(world.view(ada)).is_empty());
//! world.call(ada, authority::offers(world.view(ada))[0].accept());
//! world.run_until(|world| !authority::grants(world.view(ada)).is_empty());
//! let update = authority::grants(world.view(ada))[0].update();
//! world.call(ada, update.position(1.0, 5.0, 1.0).into_write());
//! world.run_until(|world| world.world().get::<Position>(kite).unwrap().y == 5.0);
//! ```

pub use evershard_plugins::authority::{
    AuthorityChanged, AuthorityPlugin, Cause, Change, Controller, Delegable, Delegation, Handover,
    Primary, Proposal,
};

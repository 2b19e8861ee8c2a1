//! Small worlds with an address instead of a map: a guild, a party, a market, a queue. Value reaches
//! one by [letter](crate::mail), and any world can ask or watch one.
//!
//! ```
//! use evershard::{actors::*, mail::*, prelude::*};
//! # mod protos { evershard::protos!(); }
//! # use protos::Payment;
//! # #[derive(Resource, Default)] struct Till(u64);
//!
//! fn till(app: &mut App) {
//!     app.init_resource::<Till>().accept_letters::<Payment>().add_systems(Update, count);
//! }
//!
//! fn count(mut letters: MessageReader<Letter<Payment>>, mut till: ResMut<Till>) {
//!     till.0 += letters.read().map(|letter| letter.credits).sum::<u64>();
//! }
//!
//! let (mut world, shop) = (TestWorld::new().with_actor("till", till), Actor::at("till", "harbor"));
//! world.send_to_actor(&shop, Payment { credits: 5 });
//! world.run_until(|world| world.actor_mailbox::<Payment>(&shop).is_empty());
//! assert_eq!(world.actor(&shop).resource::<Till>().0, 5);
//! ```

pub use evershard_plugins::base::actors::{
    Actor, ActorAppExt, AddressError, Answered, AskError, CharacterDeleted, KnownTo, Questions,
    ThisActor, Watched, Watching,
};

//! Letters between characters and [actors](crate::actors), which arrive exactly once, on any shard, online or not.
//!
//! ```
//! use evershard::{mail::*, prelude::*};
//! # mod protos { evershard::protos!(); }
//! # use protos::{Payment, Wallet};
//!
//! struct ShopPlugin;
//!
//! impl Plugin for ShopPlugin {
//!     fn build(&self, app: &mut App) {
//!         app.persist::<Wallet>("wallet")
//!             .accept_letters::<Payment>()
//!             .add_systems(Update, cash);
//!     }
//! }
//!
//! fn cash(mut letters: MessageReader<Letter<Payment>>, mut commands: Commands) {
//!     for letter in letters.read() {
//!         let credits = letter.credits;
//!         let mut reader = commands.entity(letter.reader);
//!         reader.entry::<Wallet>().or_default().and_modify(move |mut it| it.credits += credits);
//!     }
//! }
//!
//! let mut world = TestWorld::new().with(ShopPlugin);
//! let ada = world.join("ada");
//! world.grant(ada, Payment { credits: 5 });
//! world.run_until(|world| world.mailbox::<Payment>(ada).is_empty());
//! assert_eq!(world.get::<Wallet>(ada).unwrap().credits, 5);
//! ```

pub use evershard_plugins::base::mail::{
    CharacterNamed, Letter, LetterOrigin, Mail, MailAppExt, MailError, Recipient, ReturnCause,
};

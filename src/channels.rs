//! Best-effort messages between worlds, for whispers and guild chat.
//!
//! ```
//! use evershard::{channels::*, prelude::*};
//! # mod protos { evershard::protos!(); }
//! # use protos::Say;
//!
//! struct WhispersPlugin;
//!
//! impl Plugin for WhispersPlugin {
//!     fn build(&self, app: &mut App) {
//!         app.hear::<Say>().add_systems(Update, (listen, show));
//!     }
//! }
//!
//! fn listen(new: Query<(Entity, &Name), Added<Character>>, mut commands: Commands) {
//!     for (character, Name { name }) in &new {
//!         commands.entity(character).insert(Listening::to([Channel::character(name)]));
//!     }
//! }
//!
//! fn show(mut heard: MessageReader<Heard<Say>>, mut rpcs: Rpcs) {
//!     for whisper in heard.read() {
//!         for &listener in &whisper.listeners {
//!             rpcs.send(To::Player(listener), Say::clone(whisper));
//!         }
//!     }
//! }
//!
//! let mut world = TestWorld::new().with(WhispersPlugin);
//! let ada = world.join("ada");
//! world.publish(&Channel::character("Ada"), Say { text: "psst".into() });
//! world.run_ticks(1);
//! assert_eq!(world.rpcs::<Say>(ada)[0].text, "psst");
//! ```

pub use evershard_plugins::channels::{
    Channel, ChannelAppExt, ChannelError, Channels, Heard, Listening,
};

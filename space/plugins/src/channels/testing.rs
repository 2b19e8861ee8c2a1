use super::Channel;
use crate::{prelude::*, testing::TestWorld};

impl TestWorld {
    /// Publishes on a channel, as another world would. It is heard in the next tick.
    pub fn publish<T: Described>(&mut self, on: &Channel, message: T) {
        self.broadcast(&on.carry(&message));
    }

    /// The messages of this type that the world has published on a channel.
    pub fn published<T: Described>(&self, on: &Channel) -> Vec<T> {
        let like = on.carry(&T::default());
        let all = self.published.iter();
        let those = all.filter(|it| it.channel == like.channel && it.kind == like.kind);
        those.flat_map(|it| T::decode(&it.payload[..])).collect()
    }
}

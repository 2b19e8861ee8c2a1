use evershard_kernel::prelude::*;

use super::{Audience, ComponentRules};
use crate::base::RpcRules;

/// Adds replicated components and RPCs to an [`App`].
pub trait ReplicationAppExt {
    /// Sends `C` to its audience. A client sees an entity, and its `Position`, while it may see
    /// at least one of its components.
    fn replicate<C: Component + Described>(&mut self, audience: Audience) -> &mut Self;

    /// As [`replicate`](Self::replicate), with marshalers or throttles.
    fn replicate_with<C: Component + Described>(&mut self, rules: ComponentRules<C>) -> &mut Self;

    /// Lets clients call `T`, for their own character. Read it as a [`Call<T>`](crate::base::Call) message.
    fn accept<T: Described>(&mut self) -> &mut Self;

    /// As [`accept`](Self::accept), with a channel, a rate limit or a reply.
    fn accept_with<T: Described>(&mut self, rules: RpcRules<T>) -> &mut Self;

    /// Says how [`Rpcs`](crate::base::Rpcs) sends a `T` that clients may not call. Without this it is reliable, on
    /// the default channel.
    fn send_with<T: Described>(&mut self, rules: RpcRules<T>) -> &mut Self;
}

impl ReplicationAppExt for App {
    fn replicate<C: Component + Described>(&mut self, audience: Audience) -> &mut Self {
        self.replicate_with(ComponentRules::<C>::new(audience))
    }

    fn replicate_with<C: Component + Described>(&mut self, rules: ComponentRules<C>) -> &mut Self {
        rules.declare(self);
        self
    }

    fn accept<T: Described>(&mut self) -> &mut Self {
        self.accept_with(RpcRules::<T>::new())
    }

    fn accept_with<T: Described>(&mut self, rules: RpcRules<T>) -> &mut Self {
        rules.accept(self);
        self
    }

    fn send_with<T: Described>(&mut self, rules: RpcRules<T>) -> &mut Self {
        rules.declare(self);
        self
    }
}

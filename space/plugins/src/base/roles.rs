//! What an account may do beyond playing.

use evershard_kernel::prelude::*;

/// The roles that operators have given a character's account, such as `gm`. Every character has
/// this, and no client sees it. To guard a command, use [`RpcRules::role`](super::RpcRules::role).
#[derive(Component, Clone, Debug, Default, PartialEq, Eq)]
#[component(immutable)]
pub struct Roles(pub(crate) Vec<String>);

impl Roles {
    /// For a test to insert. It changes nothing in the store.
    pub fn new(roles: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(roles.into_iter().map(Into::into).collect())
    }

    /// Whether the account has this role.
    pub fn has(&self, role: &str) -> bool {
        self.0.iter().any(|own| own == role)
    }

    /// Refuses a caller who lacks the role that a call needs.
    pub(crate) fn require(
        world: &World,
        caller: Entity,
        role: Option<&str>,
    ) -> Result<(), Rejection> {
        let lacks = |role: &&str| !world.get::<Self>(caller).is_some_and(|it| it.has(role));
        match role.filter(lacks) {
            Some(role) => Err(format!("that needs the role {role}").into()),
            None => Ok(()),
        }
    }

    /// Every role that it has.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

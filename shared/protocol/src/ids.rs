//! Ids. Each fits in 63 bits, since SQL has no unsigned integers, and none is 0, which
//! stands for "none" in messages.

use std::{fmt, num::ParseIntError, str::FromStr};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            /// Reads a message's field, in which 0 stands for none.
            #[doc(hidden)]
            pub fn from_field(field: u64) -> Option<Self> {
                (field != 0).then_some(Self(field))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }

        /// As a string, because JavaScript rounds large numbers.
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}

ids! {
    /// One start of one role.
    NodeId,
    /// A store, and every copy of it.
    StoreId,
    /// A player's account.
    AccountId,
    /// One of an account's characters.
    CharacterId,
    /// One instance of a map. Never reused.
    WorldId,
    /// One load of a world. Only the highest may commit.
    Epoch,
    /// A game gateway's number for one client connection.
    SessionId,
    /// An entity's lasting id, by which clients know it.
    NetId,
}

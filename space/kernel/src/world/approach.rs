//! The two ways from one world into another. Both are a release and then a claim.

use evershard_protocol::proto::{relay::dismissed::Next, store::Claim};

use crate::{WorldInfo, commits::Commits};

/// How often a seamless claim is made again while its release is on the way.
const MAX_EARLY_CLAIMS: u8 = 20;

/// How a connection comes to a world.
#[derive(Clone, Copy, Default)]
pub(super) enum Approach {
    /// By a login, a resume or a teleport. Its client gets a new view.
    #[default]
    Fresh,
    /// By a [seamless departure](super::Departure::seamless). Its client's view goes on.
    Seamless {
        /// How many of its claims have overtaken its release.
        early_claims: u8,
    },
}

impl Approach {
    pub fn keeps_view(self) -> bool {
        matches!(self, Self::Seamless { .. })
    }

    pub fn capacity(self, info: &WorldInfo) -> u32 {
        match self {
            Self::Fresh => info.capacity,
            // The world that it comes from has seen room here, and cannot take it back.
            Self::Seamless { .. } => u32::MAX,
        }
    }

    pub fn claim(self, commits: &mut Commits, claim: Claim) {
        match self {
            Self::Fresh => commits.claim(claim),
            // Its player is waiting, and a whole save would take longer.
            Self::Seamless { .. } => commits.claim_without_saving(claim),
        }
    }

    /// For another claim, after one that found the character held elsewhere.
    pub fn retried(self) -> Option<Self> {
        match self {
            Self::Seamless { early_claims } if early_claims < MAX_EARLY_CLAIMS => {
                let early_claims = early_claims + 1;
                Some(Self::Seamless { early_claims })
            }
            _ => None,
        }
    }
}

/// Whether a client that is dismissed with this keeps its view.
pub(super) fn keeps_view(next: &Next) -> bool {
    matches!(next, Next::Cross(_))
}

use std::collections::BTreeSet;

use ring::{hkdf, hmac};

const FEWEST_CHARACTERS: usize = 32;
/// Of 32 random hexadecimal digits, fewer differ about once in ten million tries.
const FEWEST_DISTINCT: usize = 8;

/// Why a text cannot be the cluster secret.
#[derive(Debug, thiserror::Error)]
#[error(
    "the cluster secret {0}: make one with `openssl rand -hex 32`, and give it to every node as \
     EVERSHARD_SECRET"
)]
pub struct WeakSecret(String);

/// The cluster's one secret. Each use gets a key of its own.
#[derive(Clone)]
pub struct ClusterSecret(hkdf::Prk);

impl ClusterSecret {
    /// From the bytes that every node was given.
    pub fn new(secret: &[u8]) -> Self {
        Self(hkdf::Salt::new(hkdf::HKDF_SHA256, b"evershard").extract(secret))
    }

    /// From an operator's text, without the white space around it. Whoever can reach a node can
    /// test guesses offline, so a short or monotonous text is refused.
    pub fn from_text(text: &str) -> Result<Self, WeakSecret> {
        let text = text.trim();
        let problem = if text.is_empty() {
            "is missing".into()
        } else if text.chars().count() < FEWEST_CHARACTERS {
            format!("is shorter than {FEWEST_CHARACTERS} characters")
        } else if text.chars().collect::<BTreeSet<_>>().len() < FEWEST_DISTINCT {
            format!("has fewer than {FEWEST_DISTINCT} different characters")
        } else {
            return Ok(Self::new(text.as_bytes()));
        };
        Err(WeakSecret(problem))
    }

    /// The signing key for `purpose`, the same on every node.
    pub fn key(&self, purpose: &str) -> hmac::Key {
        self.0
            .expand(&[purpose.as_bytes()], hmac::HMAC_SHA256)
            .expect("one hash of output is within HKDF's limit")
            .into()
    }

    /// QUIC's key for stateless resets, with which a process that starts at `public_address` ends
    /// the connections of the one before. No other address has it, or a packet sent there instead
    /// would fetch a reset for a live connection.
    pub fn reset_key(&self, public_address: &str) -> hmac::Key {
        self.key(&format!("resets at {public_address}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRONG: &str = "3f9c1b7e5a20d846c7e1f03b9a5d2648";

    #[test]
    fn a_weak_secret_is_refused_with_a_way_to_make_one() {
        let monotonous = "secret".repeat(10);
        for (text, problem) in [
            (" \n", "is missing"),
            (&STRONG[1..], "shorter than 32"),
            (&monotonous, "fewer than 8 different"),
        ] {
            let error = ClusterSecret::from_text(text).err().unwrap().to_string();
            assert!(error.contains(problem) && error.contains("openssl rand"));
        }
    }

    #[test]
    fn a_trailing_newline_is_no_part_of_the_secret() {
        let sign = |text: &str| hmac::sign(&ClusterSecret::from_text(text).unwrap().key(""), b"");
        assert_eq!(sign(STRONG).as_ref(), sign(&format!("{STRONG}\n")).as_ref());
    }
}

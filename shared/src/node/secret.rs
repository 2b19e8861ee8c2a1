use ring::{hkdf, hmac};

/// The cluster's one secret. Each use gets a key of its own.
#[derive(Clone)]
pub struct ClusterSecret(hkdf::Prk);

impl ClusterSecret {
    /// From the bytes that every node was given.
    pub fn new(secret: &[u8]) -> Self {
        Self(hkdf::Salt::new(hkdf::HKDF_SHA256, b"evershard").extract(secret))
    }

    /// The signing key for `purpose`, the same on every node.
    pub fn key(&self, purpose: &str) -> hmac::Key {
        self.0
            .expand(&[purpose.as_bytes()], hmac::HMAC_SHA256)
            .expect("one hash of output is within HKDF's limit")
            .into()
    }
}

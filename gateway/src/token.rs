//! Login tokens: random bytes, and then the id of the store that the login was issued from.

use bytes::Bytes;
use evershard_cluster::node::Node;
use evershard_protocol::ids::StoreId;

const RANDOM_BYTES: usize = 32;

pub fn new(node: &Node) -> Bytes {
    let mut token = node.random.bytes::<RANDOM_BYTES>().to_vec();
    token.extend((node.membership().store().into_iter()).flat_map(|store| store.0.to_be_bytes()));
    token.into()
}

/// A client that changes this has a token which the directory does not know.
pub fn store(token: &[u8]) -> Option<StoreId> {
    let id = token.get(RANDOM_BYTES..)?.try_into().ok()?;
    StoreId::from_field(u64::from_be_bytes(id))
}

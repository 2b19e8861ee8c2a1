//! Input that may have made a tick fail. Since the store keeps it, it would come again after the
//! reload, and fail that world too, unless its feature sets it aside.

/// Something that the store brings a world until it is handled. The feature that delivers it gives
/// the numbers their meaning.
#[derive(Clone, Copy, Debug)]
pub struct StoredInput {
    pub owner: u64,
    pub id: u64,
}

/// What a failed tick is blamed on.
pub struct Suspects {
    pub world: u64,
    pub epoch: u64,
    pub inputs: Vec<StoredInput>,
    /// Whether they get no second try.
    pub is_certain: bool,
    pub problem: String,
}

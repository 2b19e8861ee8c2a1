//! The sample game.
fn main() {}

//! The lockstep plugin, with the real client's followers.

mod desyncs;
mod frames;
mod snapshots;
mod takeovers;
mod test_match;

//! The lockstep plugin, with the real client's followers.

mod desyncs;
mod frames;
mod snapshots;
mod table;
mod takeovers;

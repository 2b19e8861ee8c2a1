//! The simulated cluster: a few seeds, each kind of fault, and the bugs that seeds have found.

#[path = "../../demo/game/mod.rs"]
mod game;

mod checkers;
mod faults;
mod found;
mod seeds;
mod slips;

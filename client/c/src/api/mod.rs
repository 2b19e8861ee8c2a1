//! The functions of the header, which takes their comments from here.

mod accounts;
mod client;
mod lockstep;
mod world;

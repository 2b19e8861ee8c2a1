//! What each call means, whatever the store. Each function runs within one transaction.

pub mod accounts;
mod claims;
pub mod commits;
pub mod dbmgrs;
pub mod leaderboards;
mod ledgers;
pub mod mail;
pub mod maintenance;
pub mod matches;
pub mod names;
pub mod pages;
pub mod players;
pub mod plugins;
pub mod worlds;

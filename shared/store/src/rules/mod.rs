//! What each call means, whatever the store. Each function runs within one transaction.

pub mod accounts;
pub mod actors;
mod claims;
pub mod commits;
pub mod credentials;
pub mod dbmgrs;
pub mod dead_letters;
pub mod layouts;
mod ledgers;
pub mod mail;
pub mod maintenance;
pub mod matches;
pub mod names;
pub mod operators;
pub mod pages;
pub mod personal_data;
pub mod players;
pub mod plugins;
pub mod postings;
pub mod profiles;
pub mod support;
pub mod transfers;
pub mod worlds;

//! Gameplay and the built-in plugins, in test worlds: no socket, thread or clock.

#[path = "../../demo/game/mod.rs"]
mod game;

mod protos {
    evershard::protos!("test_protos");
}

mod actors;
mod authority;
mod basics;
mod channels;
mod conservation;
mod convergence;
mod floods;
mod followers;
mod handlers;
mod large_maps;
mod levels;
mod limits;
mod lockstep;
mod mail;
mod market;
mod matches;
mod movement;
mod obstacles;
mod persistence;
mod plugins;
mod regions;
mod replication;
mod rpcs;
mod sample_game;
#[cfg(feature = "scripting")]
mod scripts;
mod services;
mod setup;
mod shop;
mod social;
mod tables;
mod teleports;
mod unreadable;
mod vectors;
mod vetoes;
mod walking_3d;

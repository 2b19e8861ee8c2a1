//! Evershard's gateway roles: login and game.

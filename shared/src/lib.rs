//! What Evershard's roles and clients agree on.

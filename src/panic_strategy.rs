//! Refuses a build in which a plugin's panic would end the process, and every world in it.

#[cfg(panic = "abort")]
compile_error!(
    "Evershard cannot be built with `panic = \"abort\"`: a world survives a plugin's panic by \
     unwinding. Remove that setting from the Cargo profile, or `-C panic=abort` from RUSTFLAGS."
);

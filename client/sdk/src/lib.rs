//! Writes the C and C# clients: the sources in this crate's `c/` and `csharp/`, and typed code for
//! a game's messages, in TypeScript too. Games use it through their `sdk` command.

mod c;
mod code;
mod csharp;
mod error;
mod folder;
mod names;
mod types;
mod typescript;

use std::path::Path;

pub use error::Error;
pub use folder::Files;
use include_dir::{Dir, include_dir};
pub use prost_reflect::DescriptorPool;
pub use types::Types;

static C: Dir = include_dir!("$CARGO_MANIFEST_DIR/c");
static CSHARP: Dir = include_dir!("$CARGO_MANIFEST_DIR/csharp");
/// The Cargo project that builds the native library.
static NATIVE: Dir = include_dir!("$CARGO_MANIFEST_DIR/native");

/// A client's language.
#[derive(Clone, Copy, Debug)]
pub enum Language {
    /// C11, which C++ can include.
    C,
    /// C# 9 on .NET Standard 2.1.
    CSharp,
}

impl Language {
    /// Writes a whole client. `dependency` is what a Cargo manifest says of `evershard-c`, and
    /// `lock` a `Cargo.lock` with versions that are known to work.
    pub fn write(
        self,
        dir: &Path,
        types: &Types,
        dependency: &str,
        lock: &str,
    ) -> Result<(), Error> {
        // Unity leaves out folders whose names end in a tilde.
        let (sources, native) = match self {
            Self::C => (&C, "native/"),
            Self::CSharp => (&CSHARP, "Native~/"),
        };
        let mut files = Files::new();
        add_files(&mut files, sources, "");
        add_files(&mut files, &NATIVE, native);
        for text in files.values_mut() {
            *text = (text.replace("{{version}}", env!("CARGO_PKG_VERSION")))
                .replace("{{dependency}}", dependency);
        }
        files.insert(format!("{native}Cargo.lock"), lock.to_owned());
        files.extend(self.messages(types));
        folder::write(dir, &files)
    }

    /// The typed code alone.
    pub fn messages(self, types: &Types) -> Files {
        match self {
            Self::C => c::generate(types),
            Self::CSharp => [("Runtime/Messages.g.cs".into(), csharp::generate(types))].into(),
        }
    }

    /// How to get the native library.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::C => {
                "In CMake, add that folder and link `evershard::static` or `evershard::shared`, which builds the native library with Cargo."
            }
            Self::CSharp => {
                "Build the native library with `cargo build --release -p evershard-c` in its folder `Native~`."
            }
        }
    }
}

/// Writes `messages.d.ts`, for the web client.
pub fn write_typescript(dir: &Path, types: &Types) -> Result<(), Error> {
    folder::write(
        dir,
        &[("messages.d.ts".into(), typescript::generate(types))].into(),
    )
}

/// A name that ends in `.in` loses that. Under their own names such files would confuse Cargo or git.
fn add_files(files: &mut Files, dir: &Dir, prefix: &str) {
    for file in dir.files() {
        let path = file.path().to_string_lossy().replace('\\', "/");
        let path = format!("{prefix}{}", path.trim_end_matches(".in"));
        files.insert(path, file.contents_utf8().expect("it is text").to_owned());
    }
    dir.dirs().for_each(|inner| add_files(files, inner, prefix));
}

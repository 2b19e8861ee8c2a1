//! Compiles a game's `.proto` files, from its `build.rs`. No `protoc` is needed.
//!
//! ```no_run
//! fn main() -> Result<(), evershard_build::Error> {
//!     evershard_build::Protos::in_folder("proto").compile()
//! }
//! ```
//!
//! Every message becomes a Bevy component that can be replicated, saved or called.
//! `evershard::protos!()` includes the result. A file may import
//! `evershard/stable_id.proto` and Google's well-known types.
#![allow(
    clippy::needless_doctest_main,
    reason = "the example is a whole build script"
)]

mod error;
mod sources;

use std::{
    collections::BTreeSet,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

pub use error::Error;
use prost::Message;
use prost_types::{DescriptorProto, FileDescriptorSet};

/// Where generated code finds what it needs, in a crate that depends on `evershard` alone.
const RUNTIME: &str = "::evershard::__generated";

/// The `.proto` files of a folder and its subfolders.
#[derive(Debug)]
#[must_use = "nothing happens until `compile`"]
pub struct Protos {
    folder: PathBuf,
    name: String,
    resources: BTreeSet<String>,
}

impl Protos {
    /// The files under `folder`, which is relative to the crate and is the root of imports.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            name: "protos".into(),
            resources: BTreeSet::new(),
        }
    }

    /// Makes a message, by its short name, a Bevy resource instead of a component.
    pub fn resource(mut self, message: &str) -> Self {
        self.resources.insert(message.to_owned());
        self
    }

    /// Names the result, for a crate that compiles several folders: `evershard::protos!("name")`.
    pub fn named(mut self, name: &str) -> Self {
        name.clone_into(&mut self.name);
        self
    }

    /// Generates the Rust types, and keeps their descriptors.
    pub fn compile(self) -> Result<(), Error> {
        println!("cargo:rerun-if-changed={}", self.folder.display());
        let out = std::env::var_os("OUT_DIR").ok_or(Error::NotInBuildScript)?;
        self.compile_into(&Path::new(&out).join(&self.name))
    }

    fn compile_into(&self, out: &Path) -> Result<(), Error> {
        let failed = |error| Error::Io(out.to_owned(), error);
        let (mut descriptors, own_files) = sources::parse(&self.folder)?;
        let messages = messages(&descriptors, &own_files)?;
        fs::create_dir_all(out).map_err(failed)?;
        let mut config = self.config(&messages)?;
        derive_debug_for_maps(&mut config, &descriptors);
        config.out_dir(out);
        config.compile_fds(descriptors.clone()).map_err(failed)?;
        // Comments are for the generated code, not for clients.
        for file in &mut descriptors.file {
            file.source_code_info = None;
        }
        fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec()).map_err(failed)?;
        import_bevy(out, &messages).map_err(failed)?;
        fs::write(out.join("all.rs"), front_file(&messages)).map_err(failed)
    }

    fn config(&self, messages: &[OwnMessage]) -> Result<prost_build::Config, Error> {
        let is_unknown = |name: &&String| !messages.iter().any(|it| it.name == **name);
        if let Some(name) = self.resources.iter().find(is_unknown) {
            return Err(Error::UnknownResource(self.folder.clone(), name.clone()));
        }
        let mut config = prost_build::Config::new();
        config
            .prost_path(format!("{RUNTIME}::prost"))
            // prost puts this path in snake case, which would take the underscores off `RUNTIME`.
            .prost_types_path("::evershard::prost_types")
            .extern_path(".evershard.StableId", "::evershard::StableId")
            .btree_map(["."])
            .enable_type_names()
            .include_file("packages.rs");
        for message in messages {
            let kind = match self.resources.contains(&message.name) {
                true => "Resource",
                false => "Component",
            };
            let derive = format!("#[derive({RUNTIME}::bevy_ecs::prelude::{kind})]");
            // Without a leading dot this matches by suffix, and so leaves nested messages alone.
            config.message_attribute(format!("{}.{}", message.package, message.name), derive);
        }
        Ok(config)
    }
}

/// prost's own `Debug` for a map names the crate `prost`, which a game has only through Evershard.
fn derive_debug_for_maps(config: &mut prost_build::Config, descriptors: &FileDescriptorSet) {
    const DERIVE: &str = "#[derive(Debug)]";
    let is_entry = |it: &DescriptorProto| it.options.as_ref().is_some_and(|it| it.map_entry());
    let files = descriptors.file.iter();
    let mut scopes: Vec<_> = files
        .map(|it| (it.package().to_owned(), &it.message_type))
        .collect();
    let mut with_maps = Vec::new();
    while let Some((scope, messages)) = scopes.pop() {
        for message in messages {
            let path = format!("{scope}.{}", message.name());
            if message.nested_type.iter().any(is_entry) {
                config.message_attribute(&path, DERIVE);
                for oneof in &message.oneof_decl {
                    config.enum_attribute(format!("{path}.{}", oneof.name()), DERIVE);
                }
                with_maps.push(path.clone());
            }
            scopes.push((path, &message.nested_type));
        }
    }
    config.skip_debug(with_maps);
}

/// A top-level message of the game's own files.
struct OwnMessage {
    package: String,
    name: String,
}

fn messages(
    descriptors: &FileDescriptorSet,
    own_files: &[String],
) -> Result<Vec<OwnMessage>, Error> {
    let mut messages: Vec<OwnMessage> = Vec::new();
    let files = descriptors.file.iter();
    for file in files.filter(|file| own_files.iter().any(|own| own == file.name())) {
        if file.package().is_empty() {
            return Err(Error::NoPackage(file.name().into()));
        }
        for message in &file.message_type {
            let (package, name) = (file.package().to_owned(), message.name().to_owned());
            if let Some(twin) = messages.iter().find(|other| other.name == name) {
                return Err(Error::SameName(twin.package.clone(), package, name));
            }
            messages.push(OwnMessage { package, name });
        }
    }
    Ok(messages)
}

/// Bevy's derives name `bevy_ecs`, which a game has only through Evershard.
fn import_bevy(out: &Path, messages: &[OwnMessage]) -> std::io::Result<()> {
    for package in BTreeSet::from_iter(messages.iter().map(|message| &message.package)) {
        let module = prost_build::Module::from_protobuf_package_name(package);
        let file = out.join(module.to_file_name_or("_"));
        let code = fs::read_to_string(&file)?;
        let import = format!("#[allow(unused_imports)]\nuse {RUNTIME}::bevy_ecs;");
        fs::write(file, format!("{import}\n{code}"))?;
    }
    Ok(())
}

/// Includes the packages, brings their messages to the top, and describes each.
fn front_file(messages: &[OwnMessage]) -> String {
    use heck::{ToSnakeCase, ToUpperCamelCase};
    let mut text = String::from(
        "#[allow(dead_code, missing_docs, clippy::all)]\nmod packages { include!(\"packages.rs\"); }\n\
         const DESCRIPTORS: &[u8] = include_bytes!(\"descriptors.bin\");\n",
    );
    for package in BTreeSet::from_iter(messages.iter().map(|message| &message.package)) {
        let modules = package.split('.').map(ToSnakeCase::to_snake_case);
        let path: String = modules.map(|module| format!("r#{module}::")).collect();
        let _ = writeln!(text, "pub use packages::{path}*;");
    }
    for message in messages {
        let name = message.name.to_upper_camel_case();
        let _ = writeln!(
            text,
            "impl {RUNTIME}::Described for {name} {{ const DESCRIPTORS: &'static [u8] = DESCRIPTORS; }}"
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(proto: &str, resource: Option<&str>) -> Result<String, Error> {
        let folder = tempfile::tempdir().unwrap();
        let source = format!("syntax = \"proto3\";\n{proto}");
        fs::write(folder.path().join("game.proto"), source).unwrap();
        let mut protos = Protos::in_folder(folder.path());
        protos.resources.extend(resource.map(String::from));
        protos.compile_into(&folder.path().join("out"))?;
        Ok(fs::read_to_string(folder.path().join("out/game.rs")).unwrap())
    }

    #[test]
    fn messages_become_components_or_resources_and_may_refer_to_entities() {
        let proto = "package game; import \"evershard/stable_id.proto\";
            message Pet { evershard.StableId owner = 1; } message Season {}";
        let code = compile(proto, Some("Season")).unwrap();
        assert_eq!(code.matches("prelude::Component").count(), 1);
        assert_eq!(code.matches("prelude::Resource").count(), 1);
        assert!(code.contains("::evershard::StableId"));
    }

    #[test]
    fn each_message_with_a_map_derives_its_own_debug() {
        let proto = "package game; message Plain {} message Hold { map<string, uint32> goods = 1;
            oneof owner { string name = 2; } message Crate { map<bool, bool> seals = 1; } }";
        let code = compile(proto, None).unwrap();
        let counts =
            ["#[prost(skip_debug)]", "#[derive(Debug)]"].map(|it| code.matches(it).count());
        assert_eq!(counts, [3, 3]);
    }

    #[test]
    fn a_file_may_start_with_a_byte_order_mark() {
        let folder = tempfile::tempdir().unwrap();
        let proto = "\u{FEFF}syntax = \"proto3\";\r\npackage game;\r\nmessage Pet {}";
        let parse = |bytes: &[u8]| {
            fs::write(folder.path().join("game.proto"), bytes).unwrap();
            sources::parse(folder.path()).map(|(descriptors, _)| descriptors)
        };
        let utf16: Vec<_> = proto.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [proto.as_bytes(), &utf16] {
            assert_eq!(parse(bytes).unwrap().file[0].message_type[0].name(), "Pet");
        }
        let error = parse(b"// caf\xE9").unwrap_err().to_string();
        assert!(
            error.contains("game.proto") && error.contains("utf-8"),
            "{error}"
        );
    }

    #[test]
    fn mistakes_are_named() {
        let error = |proto, resource| compile(proto, resource).unwrap_err().to_string();
        assert!(error("package game;\nmessage A { Nope a = 1; }", None).contains("game.proto:3"));
        assert!(error("message A {}", None).contains("needs a package"));
        assert!(error("package game; message A {}", Some("B")).contains("named B"));
    }
}

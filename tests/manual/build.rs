//! Joins the files of `src/pages/` in `OUT_DIR`, with each `snippet!("NAME")` replaced by code from the manual.
//!
//! `mail-2` is the second Rust block of `mail.md`. Blank lines divide a block into parts, and
//! `mail-2a` is its first part. A part that no test uses is a compile error.

use std::{
    collections::BTreeMap,
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
};

use evershard_build::Protos;

/// The address in the manual. A test's server is on a free port instead.
const URL: &str = "\"http://127.0.0.1:7450\"";

fn main() -> Result<(), Box<dyn Error>> {
    Protos::in_folder("../../demo/proto").compile()?;
    (Protos::in_folder("proto").named("manual"))
        .resource("Auction")
        .resource("Bank")
        .resource("Weather")
        .compile()?;

    // `tests/released` sets it, to check the manual of an earlier release.
    println!("cargo:rerun-if-env-changed=EVERSHARD_MANUAL");
    let root = PathBuf::from(env::var("EVERSHARD_MANUAL").unwrap_or("../..".into()));
    let mut blocks = BTreeMap::new();
    for path in ["README.md", "docs"] {
        read_blocks(&root.join(path), &mut blocks)?;
    }

    let mut source = String::new();
    for subject in ["setup", "basics", "clients", "maps", "services"] {
        source += &read(Path::new(&format!("src/pages/{subject}.rs")))?;
    }
    // A test of a page that an earlier release lacks has `#[cfg(page = "NAME")]`.
    println!("cargo:rustc-check-cfg=cfg(page, values(any()))");
    for page in blocks.keys().filter_map(|name| name.strip_suffix("-1")) {
        println!("cargo:rustc-cfg=page={page:?}");
    }
    for (name, code) in blocks {
        let code = code.replace(URL, "host.url()");
        // `tests/new-game` builds and runs the tutorial's whole files.
        if code.starts_with("// src/") || insert(&mut source, &name, &code) {
            continue;
        }
        for (letter, part) in ('a'..).zip(code.split("\n\n")) {
            if !insert(&mut source, &format!("{name}{letter}"), part) {
                source += &format!("compile_error!(\"no test uses {name}{letter}\");");
            }
        }
    }
    if env::var_os("EVERSHARD_MANUAL").is_some() {
        // The tests of snippets that were written since that release.
        let items = source.split_inclusive("\n}\n");
        source = items.filter(|item| !item.contains("snippet!(")).collect();
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let script = read(Path::new("../../examples/scripts/drone.luau"))?;
    fs::write(out.join("drone.luau"), script)?;
    Ok(fs::write(out.join("pages.rs"), source)?)
}

fn read(path: &Path) -> std::io::Result<String> {
    println!("cargo:rerun-if-changed={}", path.display());
    fs::read_to_string(path)
}

/// Adds the Rust blocks of a page, or of all pages below a folder.
fn read_blocks(path: &Path, blocks: &mut BTreeMap<String, String>) -> Result<(), Box<dyn Error>> {
    if path.is_dir() {
        println!("cargo:rerun-if-changed={}", path.display());
        return fs::read_dir(path)?.try_for_each(|entry| read_blocks(&entry?.path(), blocks));
    }
    let name = path.file_name().and_then(|name| name.to_str());
    let Some(page) = name.and_then(|name| name.strip_suffix(".md")) else {
        return Ok(());
    };
    let mut number = 0;
    for block in read(path)?.split("```").skip(1).step_by(2) {
        match block.split_once('\n') {
            Some(("rust", code)) => {
                number += 1;
                if (blocks.insert(format!("{page}-{number}"), code.into())).is_some() {
                    return Err(format!("two pages are named {page}.md").into());
                }
            }
            Some((tag, _))
                if tag.is_empty() || tag.starts_with("rs") || tag.starts_with("rust") =>
            {
                return Err(format!("{page}.md: tag each block `rust`, or as what it is").into());
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns whether `source` had a place for this code.
fn insert(source: &mut String, name: &str, code: &str) -> bool {
    let (marker, code) = (format!("snippet!({name:?})"), format!("{code}\n"));
    let is_used = source.contains(&marker);
    *source = source.replace(&format!("{marker};"), &code);
    *source = source.replace(&marker, &code);
    is_used
}

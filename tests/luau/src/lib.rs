//! Loads `evershard.d.luau` into Luau's own type checker, in strict mode.
#![cfg(test)]

use std::{fs, path::Path};

use luau_analyze::Checker;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// Each error in a script, with its line.
fn errors(script: &str) -> Vec<String> {
    let mut checker = Checker::new().unwrap();
    let definitions = read("template/assets/scripts/evershard.d.luau");
    checker.add_definitions(&definitions).unwrap();
    let checked = checker.check(script).unwrap();
    let errors = checked.errors().into_iter();
    errors
        .map(|it| format!("{}: {}", it.line + 1, it.message))
        .collect()
}

#[test]
fn the_examples_and_the_manuals_scripts_pass() {
    let mut scripts = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join("examples/scripts")).unwrap() {
        scripts.push(read(entry.unwrap().path()));
    }
    for entry in fs::read_dir(Path::new(ROOT).join("docs/guides")).unwrap() {
        let page = read(entry.unwrap().path());
        let blocks = page.split("```").filter_map(|it| it.strip_prefix("luau\n"));
        scripts.extend(blocks.map(String::from));
    }
    assert!(scripts.len() >= 10);
    let failures = scripts.iter().map(|it| (it.lines().next(), errors(it)));
    let failures: Vec<_> = failures.filter(|(_, errors)| !errors.is_empty()).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_script_with_a_mistake_fails() {
    for (script, expected) in [
        ("world.despwan(1)", "despwan"),
        ("timer.after('round', 'soon')", "number"),
        ("local _ = world.get(1, 'Hull').hp", "nil"),
        ("local _ = tables.get('goods', 'ore').price", "nil"),
        ("define.component('Karma', {}, { audience = 'all' })", "all"),
    ] {
        let errors = errors(script);
        assert!(errors.concat().contains(expected), "{script}: {errors:?}");
    }
}

//! Keeps the table of `docs/reference/limits.md` true to the code.
//!
//! A figure is a link to the file that sets it, with the name of its constant or field as the
//! link's title: `[64 KiB](../../shared/transport/src/lib.rs "MAX_FRAME_TO_SERVER")`.

use std::{fs, path::Path};

use clap::CommandFactory;

use super::Cli;

const TABLE: &str = include_str!("../../docs/reference/limits.md");

/// A figure as the docs write it, in bytes, seconds or things.
fn documented(figure: &str) -> f64 {
    let (number, unit) = figure.split_once(' ').unwrap_or((figure, ""));
    let scale = match unit {
        "KiB" => 1 << 10,
        "MiB" => 1 << 20,
        "GiB" => 1 << 30,
        "minutes" => 60,
        _ => 1,
    };
    number.replace(',', "").parse::<f64>().expect(figure) * f64::from(scale)
}

fn evaluate(expression: &str) -> Option<f64> {
    let expression = expression.trim_matches([' ', ',', ';', ')']);
    if let Some(seconds) = expression.strip_prefix("Duration::from_secs(") {
        return evaluate(seconds);
    }
    if let Some((number, shift)) = expression.split_once("<<") {
        return Some(evaluate(number)? * evaluate(shift)?.exp2());
    }
    if let Some((left, right)) = expression.split_once('*') {
        return Some(evaluate(left)? * evaluate(right)?);
    }
    let number = expression.trim_end_matches("usize").trim_end_matches("u32");
    number.replace('_', "").parse().ok()
}

/// Each number that the source gives to a constant, a field or a setting of this name.
fn values(source: &str, name: &str) -> Vec<f64> {
    let above = std::iter::once("").chain(source.lines());
    let value = |(above, line): (&str, &str)| {
        let (_, definition) = line.split_once(&format!(" {name}: "))?;
        let attribute = ["default_value = \"", "skip = "].map(|key| above.split_once(key));
        match attribute {
            [Some((_, default)), _] | [_, Some((_, default))] => {
                evaluate(default.split(['"', ']']).next()?)
            }
            _ => evaluate(definition.rsplit(" = ").next()?),
        }
    };
    above.zip(source.lines()).filter_map(value).collect()
}

#[test]
fn every_linked_figure_is_the_one_in_the_code() {
    let (mut checked, mut wrong) = (0, Vec::new());
    for link in TABLE.split('[').skip(1) {
        let Some((figure, target)) = link.split_once("](") else {
            continue;
        };
        let Some((file, name)) = target.split(')').next().unwrap().split_once(' ') else {
            continue;
        };
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference");
        let source = fs::read_to_string(folder.join(file)).unwrap_or_default();
        let found = values(&source, name.trim_matches('"'));
        if !found.contains(&documented(figure)) {
            wrong.push(format!(
                "the table says {figure}, and {name} in {file} is {found:?}"
            ));
        }
        checked += 1;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(checked > 50, "{checked}");
}

#[test]
fn every_limits_flag_is_listed_with_its_default_and_every_listed_flag_exists() {
    let command = Cli::command();
    let dev = command.find_subcommand("dev").unwrap();
    let limits = (dev.get_arguments()).filter(|flag| flag.get_help_heading() == Some("Limits"));
    let limits: Vec<_> = limits.collect();
    assert!(limits.len() > 10);
    for flag in limits {
        let name = format!("`--{}`", flag.get_long().unwrap());
        let row = TABLE
            .lines()
            .find(|line| line.contains(&name))
            .expect(&name);
        if let [default] = flag.get_default_values() {
            let figure = row.split(['[', ']']).nth(1).expect(row);
            assert_eq!(
                Some(documented(figure)),
                evaluate(&default.to_string_lossy())
            );
        }
    }
    for listed in TABLE.split('`').filter_map(|code| code.strip_prefix("--")) {
        let mut flags = command.get_subcommands().flat_map(|it| it.get_arguments());
        assert!(
            flags.any(|flag| flag.get_long() == Some(listed)),
            "{listed}"
        );
    }
}

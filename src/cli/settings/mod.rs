//! Lets each flag of a server also come from `EVERSHARD_<FLAG>` and from `evershard.toml`.
//!
//! The file has the flags' names as keys: at the top for every server that has the flag, or
//! under a command's name for that one alone.

mod file;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, error::Error};

use anyhow::{Context, bail, ensure};
use clap::{Arg, Command};

pub(super) use self::file::File;
use self::file::{FILE, Setting, Settings};

pub(super) fn apply(
    mut command: Command,
    servers: &[&str],
    file: &File,
) -> anyhow::Result<Command> {
    let flags_of = |server: &str| flags(command.find_subcommand(server).expect("it is a command"));
    let mut everywhere = flags(&command);
    everywhere.extend(servers.iter().flat_map(|server| flags_of(server)));
    check(&file.top, &everywhere)?;
    for (name, (written, settings)) in &file.tables {
        if !servers.contains(&name.as_str()) {
            let nearest = nearest(name, servers.iter().copied());
            bail!("{FILE}: there is no server [{written}]; the nearest is [{nearest}]");
        }
        check(settings, &flags_of(name))?;
    }
    command = command.mut_args(|flag| with_default(flag, &[&file.top]));
    for &server in servers {
        let own = file.tables.get(server).map(|(_, settings)| settings);
        let sources: Vec<_> = own.into_iter().chain([&file.top]).collect();
        command = command.mut_subcommand(server, |server| {
            server.mut_args(|flag| {
                let name = flag.get_long().unwrap_or_default().replace('-', "_");
                let variable = format!("EVERSHARD_{}", name.to_uppercase());
                with_default(flag.env(variable).hide_env_values(true), &sources)
            })
        });
    }
    Ok(command)
}

fn flags(command: &Command) -> BTreeMap<&str, &Arg> {
    let arguments = command.get_arguments();
    (arguments.filter_map(|flag| Some((flag.get_long()?, flag)))).collect()
}

fn with_default(flag: Arg, sources: &[&Settings]) -> Arg {
    let setting = (sources.iter()).find_map(|settings| settings.get(flag.get_long()?));
    let Some(setting) = setting else {
        return flag;
    };
    let values = values(&flag, setting);
    // A switch shows no default, and clap panics if it is told to hide one.
    let shows_default = flag.get_action().takes_values();
    flag.default_values(values)
        .hide_default_value(shows_default)
        .required(false)
}

/// A setting's values as the command line would have them.
fn values(flag: &Arg, setting: &Setting) -> Vec<String> {
    let keywords = flag.get_possible_values();
    let takes = |kinds: &[&str]| {
        let names = flag.get_value_names().unwrap_or_default();
        names.iter().any(|name| kinds.contains(&name.as_str()))
    };
    let value = |text: &String| {
        let mut keywords = keywords.iter().map(|keyword| keyword.get_name());
        match keywords.find(|keyword| keyword.eq_ignore_ascii_case(text.trim())) {
            Some(keyword) => keyword.to_owned(),
            None if cfg!(unix) && takes(&["DIR", "FILE"]) => text.replace('\\', "/"),
            None => text.clone(),
        }
    };
    setting.values.iter().map(value).collect()
}

fn check(settings: &Settings, flags: &BTreeMap<&str, &Arg>) -> anyhow::Result<()> {
    for (name, setting) in settings {
        let key = &setting.key;
        let Some(flag) = flags.get(name.as_str()) else {
            let nearest = nearest(name, flags.keys().copied());
            bail!("{FILE}: there is no setting `{key}`; the nearest is `{nearest}`");
        };
        check_values(flag, setting).with_context(|| format!("{FILE}: `{key}`"))?;
    }
    Ok(())
}

/// Values are checked here, because clap's own error would blame the command line.
fn check_values(flag: &Arg, setting: &Setting) -> anyhow::Result<()> {
    let values = values(flag, setting);
    let takes_list = flag.get_value_delimiter().is_some();
    ensure!(
        values.len() <= 1 || takes_list,
        "it takes one value, not a list"
    );
    let alone = Arg::new("setting")
        .value_parser(flag.get_value_parser().clone())
        .value_delimiter(flag.get_value_delimiter());
    let command = Command::new(FILE).arg(alone);
    for value in &values {
        let Err(error) = command.clone().try_get_matches_from([FILE, "--", value]) else {
            continue;
        };
        // The whole error would quote the value, which may be a secret.
        let keywords = flag.get_possible_values();
        let keywords: Vec<_> = keywords.iter().map(|keyword| keyword.get_name()).collect();
        match error.source() {
            Some(cause) => bail!("{cause}"),
            None if keywords.is_empty() => bail!("{}", error.kind()),
            None => bail!("it must be one of {}", keywords.join(", ")),
        }
    }
    Ok(())
}

fn nearest<'a>(unknown: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(known, unknown));
    nearest.unwrap_or_default()
}

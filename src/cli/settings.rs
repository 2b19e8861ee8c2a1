//! Lets each flag of a server also come from `EVERSHARD_<FLAG>` and from `evershard.toml`.
//!
//! The file has the flags' names as keys: at the top for every server that has the flag, or
//! under a command's name for that one alone.

use std::io::ErrorKind;

use anyhow::{Context, bail};
use clap::{Arg, Command};
use toml::{Table, Value};

const FILE: &str = "evershard.toml";

pub(super) fn read_file() -> anyhow::Result<Table> {
    match std::fs::read_to_string(FILE) {
        Ok(text) => {
            text.trim_start_matches('\u{feff}')
                .parse()
                .map_err(|error: toml::de::Error| {
                    // Not the parser's own report, which quotes the line, secret or not.
                    let line = error.span().map_or(1, |span| {
                        text.bytes()
                            .take(span.start)
                            .filter(|&byte| byte == b'\n')
                            .count()
                            + 1
                    });
                    anyhow::anyhow!("{FILE}, line {line}: {}", error.message())
                })
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Table::new()),
        Err(error) => Err(error).context(FILE),
    }
}

pub(super) fn apply(
    mut command: Command,
    servers: &[&str],
    file: Table,
) -> anyhow::Result<Command> {
    let flags_of = |server: &str| -> Vec<String> {
        let arguments = command
            .find_subcommand(server)
            .into_iter()
            .flat_map(Command::get_arguments);
        arguments
            .filter_map(Arg::get_long)
            .map(str::to_owned)
            .collect()
    };
    let everywhere: Vec<String> = command
        .get_arguments()
        .filter_map(Arg::get_long)
        .map(str::to_owned)
        .collect();
    let known = servers
        .iter()
        .flat_map(|server| flags_of(server))
        .chain(servers.iter().map(ToString::to_string));
    check_keys(&file, &known.chain(everywhere).collect::<Vec<_>>())?;
    for &server in servers {
        if let Some(own) = file.get(server) {
            check_keys(
                own.as_table()
                    .with_context(|| format!("{FILE}: `{server}` must be a table: [{server}]"))?,
                &flags_of(server),
            )?;
        }
    }
    command = command.mut_args(|flag| with_default(flag, &[Some(&file)]));
    for &server in servers {
        let tables = [file.get(server).and_then(Value::as_table), Some(&file)];
        command = command.mut_subcommand(server, |server| {
            server.mut_args(|flag| {
                let variable = format!("EVERSHARD_{}", flag.get_id().as_str().to_uppercase());
                with_default(flag.env(variable).hide_env_values(true), &tables)
            })
        });
    }
    Ok(command)
}

fn with_default(flag: Arg, tables: &[Option<&Table>]) -> Arg {
    let is_this = |key: &str| flag.get_long() == Some(&as_flag(key));
    let Some((_, value)) = tables.iter().flatten().find_map(|table| {
        table
            .iter()
            .find(|(key, value)| is_this(key) && !value.is_table())
    }) else {
        return flag;
    };
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let values: Vec<String> = value.as_array().map_or_else(
        || vec![text(value)],
        |values| values.iter().map(text).collect(),
    );
    flag.default_values(values)
        .hide_default_value(true)
        .required(false)
}

fn check_keys(table: &Table, known: &[String]) -> anyhow::Result<()> {
    let Some(unknown) = table.keys().find(|key| !known.contains(&as_flag(key))) else {
        return Ok(());
    };
    let nearest = known
        .iter()
        .min_by_key(|known| strsim::damerau_levenshtein(known, &as_flag(unknown)));
    bail!(
        "{FILE}: there is no setting `{unknown}`; the nearest is `{}`",
        nearest.map_or("", String::as_str)
    )
}

fn as_flag(key: &str) -> String {
    key.to_lowercase().replace('_', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setting(file: &str, arguments: &[&str]) -> anyhow::Result<String> {
        let flag = Arg::new("test_grace")
            .long("test-grace")
            .default_value("30");
        let command = apply(
            Command::new("game").subcommand(Command::new("dev").arg(flag)),
            &["dev"],
            file.parse()?,
        )?;
        let matches = command.try_get_matches_from(["game", "dev"].iter().chain(arguments))?;
        Ok(matches
            .subcommand_matches("dev")
            .unwrap()
            .get_one::<String>("test_grace")
            .unwrap()
            .clone())
    }

    #[test]
    fn a_flag_beats_the_commands_table_which_beats_the_top_which_beats_the_default() {
        assert_eq!(setting("", &[]).unwrap(), "30");
        assert_eq!(setting("test_grace = 1", &[]).unwrap(), "1");
        assert_eq!(
            setting("test_grace = 1\n[dev]\ntest-grace = 2", &[]).unwrap(),
            "2"
        );
        assert_eq!(
            setting("[dev]\ntest-grace = 2", &["--test-grace", "3"]).unwrap(),
            "3"
        );
    }

    #[test]
    fn an_unknown_key_suggests_the_nearest() {
        let error = setting("test_garce = 1", &[]).unwrap_err().to_string();
        assert!(
            error.contains("`test_garce`") && error.contains("nearest is `test-grace`"),
            "{error}"
        );
    }
}

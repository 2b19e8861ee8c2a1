//! The examples at the end of each `--help`.

use clap::{Command, builder::Styles};

/// For the top level.
const FIRST_STEPS: &str = "\
dev
client URL --account ada --password secret --register
bots URL --count 100 --seconds 60
ctl URL worlds
new ../my-game
help dev";

/// A command shows the lines that run it. One with commands of its own shows the first of each.
const EXAMPLES: &str = r#"dev
dev --assets assets  # reloads a script when it is saved
dev --lan --announce 'Friday night'
dev --lan --successors  # other players can take over
login --redis redis://127.0.0.1  # every role needs the same EVERSHARD_SECRET
login --redis redis://127.0.0.1 --listen 0.0.0.0:7451 --advertise 192.0.2.1 --guests false
game --redis redis://127.0.0.1  # every role needs the same EVERSHARD_SECRET
game --redis redis://127.0.0.1 --listen 0.0.0.0:7452 --advertise 192.0.2.1
space --redis redis://127.0.0.1  # every role needs the same EVERSHARD_SECRET
space --redis redis://127.0.0.1 --assets assets --tick-threads 4
appmgr --redis redis://127.0.0.1  # every role needs the same EVERSHARD_SECRET
appmgr --redis redis://127.0.0.1 --http 0.0.0.0:7450
dbmgr --redis redis://127.0.0.1 --database sqlite:world.db  # every role needs the same EVERSHARD_SECRET
dbmgr --redis redis://127.0.0.1 --database postgres://USER:PASSWORD@127.0.0.1/world
store copy evershard-data backup.db
store copy backup.db postgres://USER:PASSWORD@127.0.0.1/restored
discover
discover --seconds 10 --json
client URL --account ada --password secret --register
client URL --account ada --password secret --latency 80 --loss 2
client URL --guest
client URL --guest --successor --data saves
bots URL --count 100 --seconds 60
bots URL --map belt --seed 1 --latency 40/120
ctl URL nodes
ctl URL maps
ctl URL worlds
ctl URL worlds --json
ctl URL moves
ctl URL actors
ctl URL actor guild traders
ctl URL dead-letters list
ctl URL dead-letters retry 3
ctl URL dead-letters return 3
ctl URL dead-letters discard 3
ctl URL entities 7  # a world's id, from `worlds`
ctl URL entity 7 12
ctl URL players
ctl URL character ada
ctl URL rename ada Eve
ctl URL move ada --map belt
ctl URL account show ada
ctl URL account export ada
ctl URL account erase ada --yes
ctl URL account reset ada
ctl URL account add-role ada gm
ctl URL account remove-role ada gm
ctl URL operator list
ctl URL operator add grace
ctl URL operator add dashboard --read-only
ctl URL operator remove grace
ctl URL audit --limit 20
ctl URL letters
ctl URL migrate 7 NODE  # a space's id, from `nodes`
ctl URL drain NODE
ctl URL kick ada --reason 'Please log in again'
ctl URL ban ada --reason Cheating
ctl URL bans
ctl URL unban ada --kind account
ctl URL announce 'A restart in five minutes'
ctl URL grant ada Payment '{"credits": 500}' --key order-1042
ctl URL follow ada
ctl URL follow ada --once
ctl URL record start 7
ctl URL record start 7 --max-mib 256
ctl URL record list
ctl URL record stop 7
ctl URL record fetch 7 bug.rec
ctl URL record discard 7-3
ctl URL table list
ctl URL table load goods.csv
ctl URL table rollback goods
ctl URL table rollback goods file
ctl URL plugin list
ctl URL plugin list --world 7
ctl URL plugin choices
ctl URL plugin catalog
ctl URL plugin add mines
ctl URL plugin add mines --world 7
ctl URL plugin remove mines --map harbor
ctl URL plugin load bonus.luau
ctl URL plugin versions bonus
ctl URL plugin rollback bonus
ctl URL plugin rollback bonus 2
check assets
path assets harbor 10.5 10.5 60.5 90.5
path assets station -8 0 6 0 4 -2  # a 3D map
replay bug.rec
replay bug.rec --state-at 1200
sim --seed 1 --runs 200
sim --seed 17 --timeline
bench plaza --entities 10000 --clients 1000
bench dungeons --worlds 500 --players 5
bench regions --columns 2 --rows 2
new ../my-game
new . --name my-game --git file:///srv/evershard.git
sdk c ../engine/evershard
sdk csharp ../unity/Packages/evershard
sdk csharp ../godot/addons/evershard --assets assets
sdk typescript ../web/src/game
completions bash  # in ~/.bashrc: source <(BINARY completions bash)
completions zsh  # save it as _BINARY, in a folder of $fpath
completions fish  # save it as ~/.config/fish/completions/BINARY.fish"#;

/// Where `dev` serves by default.
const URL: &str = "http://127.0.0.1:7450";

pub(super) fn add_to(command: Command, binary: &str) -> Command {
    let examples: Vec<_> = EXAMPLES.lines().collect();
    let first_steps: Vec<_> = FIRST_STEPS.lines().collect();
    show(command, &first_steps, binary)
        .mut_subcommands(|child| add_below(child, 0, &examples, binary))
}

/// `examples` are those of the command's parent.
fn add_below(command: Command, depth: usize, examples: &[&str], binary: &str) -> Command {
    let own: Vec<_> = running(&command, depth, examples).collect();
    let shown = match command.has_subcommands() {
        true => (command.get_subcommands())
            .filter_map(|child| running(child, depth + 1, &own).next())
            .collect(),
        false => own.clone(),
    };
    show(command, &shown, binary).mut_subcommands(|child| add_below(child, depth + 1, &own, binary))
}

fn running<'a>(
    command: &Command,
    depth: usize,
    examples: &[&'a str],
) -> impl Iterator<Item = &'a str> {
    let runs = move |line: &&str| {
        let mut words = line.split(' ').filter(|&word| word != "URL");
        words.nth(depth) == Some(command.get_name())
    };
    examples.iter().copied().filter(runs)
}

fn show(command: Command, examples: &[&str], binary: &str) -> Command {
    let header = *Styles::default().get_header();
    let mut text = (command.get_after_help()).map_or_else(String::new, |old| format!("{old}\n\n"));
    text += &format!("{header}Examples:{header:#}");
    for example in examples {
        text += &format!("\n  BINARY {example}")
            .replace("URL", URL)
            .replace("BINARY", binary);
    }
    command.after_help(text)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, FromArgMatches, error::ErrorKind};

    use super::*;
    use crate::cli::Cli;

    /// The commands that a line runs, from the outermost.
    fn parse(line: &str) -> Vec<String> {
        let words = shlex::split(line).unwrap();
        assert_eq!(words[0], "star-fall");
        let parsed = match Cli::command().try_get_matches_from(&words) {
            Err(help) if help.kind() == ErrorKind::DisplayHelp => return Vec::new(),
            parsed => parsed.unwrap_or_else(|error| panic!("{line}: {error}")),
        };
        assert!(Cli::from_arg_matches(&parsed).is_ok(), "{line}");
        std::iter::successors(parsed.subcommand(), |(_, inner)| inner.subcommand())
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    fn check(command: &Command, path: &[String]) {
        let help = command.clone().render_help().to_string();
        let (_, examples) = help.split_once("Examples:\n").expect(&help);
        assert!(!examples.trim().is_empty(), "{path:?} has no example");
        for line in examples.lines() {
            assert!(parse(line).starts_with(path), "{path:?} shows {line}");
        }
        for child in command.get_subcommands() {
            check(child, &[path, &[child.get_name().to_owned()]].concat());
        }
    }

    #[test]
    fn every_command_shows_examples_that_parse_and_run_it() {
        check(&add_to(Cli::command(), "star-fall"), &[]);
    }

    #[test]
    #[cfg(feature = "testing")]
    fn no_example_names_a_command_that_is_gone() {
        for example in EXAMPLES.lines() {
            assert!(!parse(&format!("star-fall {example}")).is_empty());
        }
    }
}

//! The sample game, with plugins that let a client set off what a test needs.

use std::time::Duration;

use evershard::{PluginChanged, PluginScope, prelude::*};
use evershard_space::GameSpec;

use super::protos::*;

pub fn game_spec() -> GameSpec {
    spec_of(game())
}

/// A game on the maps in `assets/`.
pub fn spec_of(game: Game) -> GameSpec {
    let assets = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/assets");
    game.game_spec(Some(assets.as_ref())).unwrap()
}

pub fn game() -> Game {
    crate::game::ships()
        .plugin("journal", journal)
        .plugin("hoard", hoard)
        .plugin("classes", classes)
        .plugin("bomb", bomb)
        .plugin("console", console)
        .plugin("squares", squares)
        .plugin_spec(PluginSpec::new("beacon", beacon).version("2.1").optional())
        .plugin_spec(PluginSpec::new("marked", marked).optional())
        .plugin_spec(PluginSpec::new("broken", broken).optional())
}

/// Keeps every `Note` in order, so that a lost, repeated or late one shows.
fn journal(app: &mut App) {
    fn open(new: Query<Entity, (With<Character>, Without<Journal>)>, mut commands: Commands) {
        for character in &new {
            commands.entity(character).insert(Journal::default());
        }
    }
    fn write(mut calls: MessageReader<Call<Note>>, mut journals: Query<&mut Journal>) {
        for call in calls.read() {
            let mut journal = journals.get_mut(call.caller).unwrap();
            journal.entries.push(call.entry);
        }
    }
    app.replicate::<Journal>(Audience::Owner)
        .persist::<Journal>("journal")
        .accept::<Note>()
        .accept_with(RpcRules::<Summon>::new().role("gm"))
        .add_systems(Update, (open, write).chain());
}

/// What `Gather` gives.
pub fn hoard_of(bytes: u32) -> Hoard {
    let items = (0..bytes).map(|index| (index % 251) as u8).collect();
    Hoard { items }
}

fn hoard(app: &mut App) {
    fn gather(mut calls: MessageReader<Call<Gather>>, mut commands: Commands) {
        for call in calls.read() {
            commands.entity(call.caller).insert(hoard_of(call.bytes));
        }
    }
    app.replicate::<Hoard>(Audience::Owner)
        .persist::<Hoard>("hoard")
        .accept::<Gather>()
        .add_systems(Update, gather);
}

/// Refuses the creation bytes `wizard`, and makes a summary of any others.
fn classes(app: &mut App) {
    fn summarise(new: Query<(Entity, &Creation), Added<Creation>>, mut commands: Commands) {
        for (character, Creation(class)) in &new {
            let summary = Summary([b"level 1 ", &class[..]].concat());
            commands.entity(character).insert(summary);
        }
    }
    app.add_systems(Update, summarise)
        .check_creation(|class| match class {
            b"wizard" => Err("there are no wizards in space".into()),
            _ => Ok(()),
        });
}

/// Panics halfway through a tick that it has asked to have saved.
fn bomb(app: &mut App) {
    fn explode(
        mut calls: MessageReader<Call<Explode>>,
        mut journals: Query<&mut Journal>,
        mut control: ResMut<WorldControl>,
    ) {
        if calls.read().next().is_some() {
            (journals.iter_mut()).for_each(|mut journal| journal.entries.clear());
            control.save_now();
            panic!("the bomb went off");
        }
    }
    app.accept::<Explode>().add_systems(Update, explode);
}

fn console(app: &mut App) {
    fn obey(
        mut kicks: MessageReader<Call<KickMe>>,
        mut requests: MessageReader<Call<AskForPlugin>>,
        mut control: ResMut<WorldControl>,
    ) {
        for call in kicks.read() {
            control.kick(call.caller, &call.reason);
        }
        for call in requests.read() {
            control.add_plugin(&call.name, PluginScope::ThisWorld);
        }
    }
    fn report(mut changes: MessageReader<PluginChanged>, mut rpcs: Rpcs) {
        for change in changes.read() {
            let (name, refusal) = (change.name.clone(), change.result.clone().err());
            rpcs.send(To::Everyone, PluginAnswer { name, refusal });
        }
    }
    app.accept::<KickMe>()
        .accept::<AskForPlugin>()
        .add_systems(Update, (obey, report).chain());
}

/// Squares a number in a job, which sleeps on tokio for that many seconds first.
fn squares(app: &mut App) {
    async fn square(Square { number }: Square) -> Result<Square, &'static str> {
        assert_ne!(number, 13, "unlucky");
        tokio::time::sleep(Duration::from_secs(number.into())).await;
        let number = number * number;
        (number > 0).then_some(Square { number }).ok_or("too small")
    }
    fn start(mut calls: MessageReader<Call<Square>>, mut jobs: Jobs) {
        for number in calls.read().map(|call| call.number) {
            jobs.start(Square { number }).unwrap();
        }
    }
    fn report(mut jobs: MessageReader<JobDone<Square>>, mut rpcs: Rpcs) {
        for job in jobs.read() {
            let number = job.result.as_ref().map_or(0, |square| square.number);
            let error = job.result.clone().err().unwrap_or_default();
            rpcs.send(To::Everyone, Squared { number, error });
        }
    }
    app.accept::<Square>()
        .add_job(square)
        .add_systems(Update, (start, report).chain());
}

/// Marks every character, so that a client sees whether its world runs this.
fn beacon(app: &mut App) {
    fn mark(unmarked: Query<Entity, (With<Character>, Without<Beacon>)>, mut commands: Commands) {
        for character in &unmarked {
            commands.entity(character).insert(Beacon {});
        }
    }
    app.replicate::<Beacon>(Audience::InRange)
        .add_systems(Update, mark);
}

/// Bevy allows this only while the world has had no character.
fn marked(app: &mut App) {
    app.replicate::<Beacon>(Audience::InRange)
        .register_required_components::<Character, Beacon>();
}

fn broken(_: &mut App) {
    panic!("this plugin does not build");
}

//! Parts of Bevy that count on its main loop.

use bevy_app::MainScheduleOrder;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_state::{app::StatesPlugin, prelude::*};
use bevy_time::{Real, Time};

use super::*;

#[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Match {
    #[default]
    Lobby,
    Playing,
}

#[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Sky {
    #[default]
    Day,
}

#[test]
fn states_change_between_pre_update_and_update_in_each_plugin_that_has_some() {
    let matches = plugin("matches", |app| {
        let start = |mut next: ResMut<NextState<Match>>| next.set(Match::Playing);
        app.add_plugins(StatesPlugin)
            .init_state::<Match>()
            .add_systems(OnEnter(Match::Lobby), say("lobby"))
            .add_systems(OnExit(Match::Lobby), say("left"))
            .add_systems(Update, start.run_if(in_state(Match::Lobby)))
            .add_systems(Update, say("playing").run_if(in_state(Match::Playing)))
    });
    let sky = plugin("sky", |app| {
        app.add_plugins(StatesPlugin)
            .init_state::<Sky>()
            .add_systems(OnEnter(Sky::Day), say("day"))
    });
    let mut rig = Rig::new();
    assert_eq!(rig.add(&matches).tick(), "lobby");
    assert_eq!(rig.tick(), "left playing");
    assert_eq!(rig.add(&sky).tick(), "day playing");
    assert_eq!(rig.remove("matches").tick(), "");
    rig.tick();
    assert_eq!(rig.add(&matches).tick(), "lobby");
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    #[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
    struct Warmup;
    let mut rig = Rig::new();
    let refusal = rig.refusal(&plugin("a", |app| app.init_state::<Sky>()));
    assert_mentions(&refusal, &["StatesPlugin"]);
    let refusal = rig.refusal(&plugin("a", |app| {
        let mut order = app.world_mut().resource_mut::<MainScheduleOrder>();
        order.insert_startup_after(Startup, Warmup);
        app
    }));
    assert_mentions(&refusal, &["Warmup"]);
    assert_eq!(rig.add(&speaker("b")).tick(), "b");
}

#[test]
fn real_time_follows_the_tick() {
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        app.add_systems(Update, |_: Res<Time<Real>>| {})
    }));
    rig.tick();
    rig.tick();
    let time = rig.world.resource::<Time<Real>>();
    assert_eq!((time.elapsed(), time.delta()), (STEP * 2, STEP));
}

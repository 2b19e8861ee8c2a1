use evershard::{channels::*, prelude::*};

use crate::{
    protos::{Banner, Ping},
    setup::*,
};

fn guild() -> Channel {
    Channel::named("guild")
}

/// `Banner` is published to the guild.
fn world() -> TestWorld {
    fn publish(mut calls: MessageReader<Call<Banner>>, mut channels: Channels, mut rpcs: Rpcs) {
        for call in calls.read() {
            if let Err(error) = channels.publish(&guild(), Banner::clone(call)) {
                rpcs.refuse(call, error.to_string());
            }
        }
    }
    let chat = plugin("chat", |app| {
        app.accept::<Banner>()
            .hear::<Banner>()
            .add_systems(Update, publish);
    });
    (TestWorld::new().with_spec(chat)).with_spec(listening_for::<Heard<Banner>>("ear"))
}

#[test]
fn only_those_who_listen_just_now_hear() {
    let mut world = world();
    let [ada, bob, cy] = ["ada", "bob", "cy"].map(|name| world.join(name));
    let [first, second] = [ada, bob].map(|player| world.entity(player));
    world.insert(ada, Listening::to([guild()]));
    world.insert(bob, Listening::to([guild(), Channel::character("Bob")]));
    world.call(cy, banner("to both"));
    world.run_ticks(2);

    world.insert(bob, Listening::to([Channel::character("Bob")]));
    world.publish(&guild(), banner("to ada"));
    world.publish(&Channel::character("BOB"), banner("to bob"));
    world.publish(&Channel::named("bob"), banner("to nobody"));
    world.publish(&guild(), Ping { number: 1 });
    world.run_ticks(1);
    world.log_out(ada);
    world.publish(&guild(), banner("too late"));
    world.run_ticks(1);

    let lines = heard::<Heard<Banner>>(&world);
    let all = Vec::from_iter(lines.iter().map(|it| (&*it.text, it.listeners.len())));
    assert_eq!(all, [("to both", 2), ("to ada", 1), ("to bob", 1)]);
    assert_eq!([1, 2].map(|at| lines[at].listeners[0]), [first, second]);
    assert_eq!(world.published::<Banner>(&guild()), [banner("to both")]);
}

#[test]
fn a_message_that_is_too_large_is_refused() {
    let (mut world, ada) = world().with_ada();
    let refusal = world.refused(ada, banner(&"a".repeat(5000)));
    assert!(refusal.contains("4096 bytes"));
    assert_eq!(world.published::<Banner>(&guild()), []);
}

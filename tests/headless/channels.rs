use evershard::{channels::*, prelude::*};

use crate::{
    protos::{Banner, Ping},
    scene::{heard, listening_for, plugin, refusal},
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

fn banner(text: &str) -> Banner {
    Banner { text: text.into() }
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

    let all = heard::<Heard<Banner>>(&world).iter();
    let all: Vec<_> = all
        .map(|it| (it.text.as_str(), it.listeners.len()))
        .collect();
    assert_eq!(all, [("to both", 2), ("to ada", 1), ("to bob", 1)]);
    let listeners = heard::<Heard<Banner>>(&world)[1..]
        .iter()
        .map(|it| it.listeners[0]);
    assert_eq!(listeners.collect::<Vec<_>>(), [first, second]);
    assert_eq!(world.published::<Banner>(&guild()), [banner("to both")]);
}

#[test]
fn a_message_that_is_too_large_is_refused() {
    let mut world = world();
    let ada = world.join("ada");
    let call = world.call(ada, banner(&"a".repeat(5000)));
    world.run_ticks(2);
    assert!(refusal(&world, ada, call).contains("4096 bytes"));
    assert_eq!(world.published::<Banner>(&guild()), []);
}

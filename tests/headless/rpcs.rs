use evershard::{
    client::{CallOutcome, Impairment, WorldEvent},
    prelude::*,
    testing::{Player, PlayerStatus},
};

use crate::{
    game::protos::{Gave, Give, Wallet},
    protos::*,
    setup::*,
};

fn ping(number: u32) -> Ping {
    Ping { number }
}

fn pong(number: u32) -> Pong {
    Pong { number }
}

fn pongs(world: &TestWorld, player: Player) -> Vec<u32> {
    Vec::from_iter(world.rpcs::<Pong>(player).iter().map(|it| it.number))
}

fn pings(rules: fn(RpcRules<Ping>) -> RpcRules<Ping>) -> TestWorld {
    let world = world_with(move |app| _ = app.accept_with(rules(RpcRules::new())));
    world.with_spec(listening_for::<Call<Ping>>("heard"))
}

fn heard_pings(world: &TestWorld) -> Vec<u32> {
    Vec::from_iter(heard::<Call<Ping>>(world).iter().map(|it| it.number))
}

#[test]
fn the_server_calls_one_client_a_team_those_in_range_or_everyone() {
    let mut world = TestWorld::new().with_spec(one_shot_systems());
    let (ada, bob, far) = (world.join("ada"), world.join("bob"), world.join("far"));
    world.insert(bob, InTeam::new("red"));
    world.insert(far, (InTeam::new("red"), Position::new(500.0, 0.0)));
    let adas = world.entity(ada);
    next_tick(&mut world, move |mut rpcs: Rpcs| {
        let all = [
            To::Player(adas),
            To::Team(InTeam::new("red")),
            To::InRange(Point::new(490.0, 0.0)),
            To::Viewers(adas),
            To::Everyone,
        ];
        all.into_iter()
            .zip(1..)
            .for_each(|(to, number)| rpcs.send(to, Pong { number }));
    });
    world.run_ticks(1);
    assert_eq!(
        [ada, bob, far].map(|player| pongs(&world, player)),
        [vec![1, 4, 5], vec![2, 4, 5], vec![2, 3, 5]]
    );
}

#[test]
fn a_call_that_names_a_hidden_entity_reaches_only_those_who_may_see_it() {
    let world = world_with(|app| _ = app.replicate::<Secret>(Audience::Owner));
    let (mut world, ada, bob) = world.with_spec(one_shot_systems()).with_ada_and_bob();
    let secret = world.spawn((Secret::default(), Owner(world.id(ada)), Position::default()));
    world.run_ticks(1);
    let id = world.id_of(secret).unwrap();
    next_tick(&mut world, move |mut rpcs: Rpcs, mut commands: Commands| {
        rpcs.send(To::Everyone, Poke { target: Some(id) });
        rpcs.send(To::Viewers(secret), Pong { number: 1 });
        commands.entity(secret).despawn();
    });
    world.run_ticks(2);
    assert_eq!(world.rpcs::<Poke>(ada).len(), 1);
    assert_eq!(pongs(&world, ada), vec![1]);
    assert!(world.rpcs::<Poke>(bob).is_empty());
    assert!(pongs(&world, bob).is_empty());
    assert!(!was_sent(&world, bob, id.id));
}

#[test]
fn a_call_has_a_typed_reply_or_a_refusal() {
    fn answer(mut calls: MessageReader<Call<Ping>>, mut rpcs: Rpcs) {
        for call in calls.read() {
            match call.number {
                0 => rpcs.refuse(call, "zero"),
                number => rpcs.reply(call, Pong { number: number * 2 }),
            }
        }
    }
    let mut world = pings(RpcRules::reply::<Pong>).with_spec(system("answers", answer));
    let ada = world.join("ada");
    let [good, bad] = [21, 0].map(|number| world.call(ada, ping(number)));
    let garbled = world.call_by_name(ada, "Ping", vec![0xff]);
    world.run_ticks(1);
    assert_eq!(world.reply(ada, good), Some(Pong { number: 42 }));
    assert_eq!(refusal(&world, ada, bad), "zero");
    assert_eq!(refusal(&world, ada, garbled), "that is not a valid Ping");
}

#[test]
fn only_the_owner_may_call_on_an_entity() {
    let mut world = world_with(|app| {
        app.accept_with(RpcRules::<Poke>::new().on_owned(|poke| poke.target))
            .replicate::<Crate>(Audience::InRange);
    });
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let pet = world.spawn((Crate::default(), Owner(world.id(ada))));
    world.run_ticks(1);
    let target = world.id_of(pet);
    let [hers, his, nothing] = [(ada, target), (bob, target), (bob, None)]
        .map(|(player, target)| world.call(player, Poke { target }));
    world.run_ticks(1);
    assert_eq!(world.outcome(ada, hers), Some(&CallOutcome::Applied));
    assert_eq!(
        [his, nothing].map(|call| refusal(&world, bob, call)),
        ["that is not yours"; 2]
    );
}

#[test]
fn calls_beyond_the_rate_are_refused_until_it_has_recovered() {
    let (mut world, ada) = pings(|rules| rules.rate(2.0, 3)).with_ada();
    let calls = [1, 2, 3, 4].map(|number| world.call(ada, ping(number)));
    world.run_for(SECOND);
    assert!(refusal(&world, ada, calls[3]).contains("2 a second"));
    (5..=7).for_each(|number| _ = world.call(ada, ping(number)));
    world.run_ticks(1);
    assert_eq!(heard_pings(&world), [1, 2, 3, 5, 6]);
}

#[test]
fn calls_of_different_types_take_effect_in_the_order_in_which_they_were_made() {
    fn double(mut calls: MessageReader<Call<Double>>, mut scores: Query<&mut Score>) {
        for call in calls.read() {
            scores.get_mut(call.caller).unwrap().points *= 2;
        }
    }
    let doubling = plugin("doubling", |app| {
        _ = app.accept::<Double>().add_systems(Update, double)
    });
    let (mut world, ada) = scored().with_spec(doubling).with_ada();
    world.set_link(ada, terrible(), terrible());
    for points in [1, 10, 100] {
        world.call(ada, Award { points });
        world.call(ada, Double {});
    }
    world.run_for(SECOND * 10);
    assert_eq!(points(&world, ada), ((2 + 10) * 2 + 100) * 2);
}

#[test]
fn a_busy_channel_does_not_hold_up_another() {
    let bulky = plugin("bulky", |app| {
        _ = app.send_with(RpcRules::<Inventory>::new().channel(3))
    });
    let mut world = TestWorld::new()
        .with_spec(bulky)
        .with_spec(one_shot_systems());
    let ada = world.join("ada");
    let narrow = Impairment::default().bandwidth(200_000);
    world.set_link(ada, Impairment::default(), narrow);
    next_tick(&mut world, |mut rpcs: Rpcs| {
        rpcs.send(To::Everyone, inventory(vec![1; 1 << 20]));
        rpcs.send(To::Everyone, Pong { number: 1 });
    });
    world.run_ticks(3);
    assert_eq!(pongs(&world, ada), vec![1]);
    assert_eq!(world.rpcs::<Inventory>(ada).len(), 0);
    world.run_until(|world| {
        world.events(ada).iter().any(
            |event| matches!(event, WorldEvent::Rpc { payload, .. } if payload.len() > 1 << 20),
        )
    });
}

#[test]
fn unreliable_calls_may_be_lost_but_are_never_late_or_repeated() {
    fn echo(mut calls: MessageReader<Call<Ping>>, mut rpcs: Rpcs) {
        for call in calls.read() {
            rpcs.send(To::Player(call.caller), pong(call.number));
        }
    }
    let echo = plugin("echo", |app| {
        app.send_with(RpcRules::<Pong>::new().unreliable())
            .add_systems(Update, echo);
    });
    let (mut world, ada) = pings(RpcRules::unreliable).with_spec(echo).with_ada();
    world.set_link(ada, terrible(), terrible());
    for number in 0..300 {
        world.call(ada, ping(number));
        world.run_ticks(1);
    }
    let (there, back) = (heard_pings(&world), pongs(&world, ada));
    assert!(there.is_sorted_by(|a, b| a < b) && back.is_sorted_by(|a, b| a < b));
    let (there, back) = (there.len(), back.len());
    assert!(
        there < 250 && (50..there).contains(&back),
        "{there}, {back}"
    );
}

#[test]
fn state_that_changed_before_a_call_is_in_view_when_it_arrives() {
    fn step(
        mut scores: Query<(Entity, &mut Score)>,
        info: Res<WorldInfo>,
        mut rpcs: Rpcs,
        mut commands: Commands,
    ) {
        for (entity, mut score) in &mut scores {
            // The call comes a tick after the change, when the change's packet may be lost already.
            match info.tick() % 10 {
                0 => {
                    score.points += 1;
                    commands
                        .entity(entity)
                        .insert(inventory(vec![score.points as u8; 2000]));
                }
                1 if score.points > 0 => {
                    let size = score.points as u32;
                    let made = commands.spawn((Crate { size }, Position::default())).id();
                    rpcs.send(To::Viewers(made), pong(size));
                }
                _ => {}
            }
        }
    }
    let stepping = plugin("stepping", |app| {
        app.replicate::<Inventory>(Audience::Owner)
            .replicate::<Crate>(Audience::InRange)
            .add_systems(Update, step);
    });
    let (mut world, ada) = scored().with_spec(stepping).with_ada();
    world.set_link(ada, terrible(), terrible());
    world.clear_history();
    world.run_for(SECOND * 60);
    let mut latest = std::collections::BTreeMap::new();
    let (mut spawned, mut calls) = (Vec::new(), 0);
    for event in world.events(ada) {
        match event {
            WorldEvent::Spawned { entity, .. } => spawned.push(*entity),
            WorldEvent::Changed {
                component, tick, ..
            } => _ = latest.insert(component.as_str(), *tick),
            WorldEvent::Rpc { entity, tick, .. } => {
                assert!(spawned.contains(&entity.unwrap()));
                assert!(
                    latest["testing.Score"] >= tick - 1 && latest["testing.Inventory"] >= tick - 1,
                    "at {tick}: {latest:?}"
                );
                calls += 1;
            }
            _ => {}
        }
    }
    assert!(calls > 100);
}

#[test]
fn a_teleport_cuts_the_calls_cleanly() {
    let (mut world, ada, bob) = crate::game::ships().test_world().with_ada_and_bob();
    let slow = Impairment::default().latency(SECOND / 5);
    world.set_link(ada, slow, slow);
    world.call(ada, Enter::map("belt"));
    let mut calls = Vec::new();
    while *world.status(ada) == PlayerStatus::Connected {
        let to = "bob".into();
        calls.push(world.call(ada, Give { to, credits: 1 }));
        world.run_ticks(1);
    }
    let outcomes = Vec::from_iter(calls.iter().map(|&call| world.outcome(ada, call).unwrap()));
    let is_applied = |outcome: &&&CallOutcome| ***outcome == CallOutcome::Applied;
    let applied = outcomes.iter().take_while(is_applied).count();
    assert!(applied > 0 && applied < calls.len());
    let is_refused = |outcome: &&CallOutcome| matches!(outcome, CallOutcome::Refused(_));
    assert!(outcomes[applied..].iter().all(is_refused));
    let credits = 100 + applied as u64;
    assert_eq!(world.get(bob), Some(&Wallet { credits }));
    assert_eq!(world.rpcs::<Gave>(ada).len(), applied);
}

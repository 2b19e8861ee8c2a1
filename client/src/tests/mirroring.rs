use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::{proto::world::Spawn, wire::packet::Body};
use prost::Message as _;

use super::{
    server::Server,
    soon,
    world::{ME, NAME, START, name},
};
use crate::{NetId, bevy::*};

const OTHER: NetId = NetId(9);

/// The built-in `Name`, as a game would declare it.
#[derive(Component, prost::Message)]
struct Label {
    #[prost(string, tag = "1")]
    text: String,
}

impl prost::Name for Label {
    const NAME: &str = "Name";
    const PACKAGE: &str = "evershard.builtin";
}

async fn update_until(app: &mut App, condition: impl Fn(&World) -> bool) {
    soon(async {
        while !condition(app.world()) {
            tokio::time::sleep(std::time::Duration::from_millis(16)).await;
            app.update();
        }
    })
    .await;
}

fn copy_of(world: &World, id: NetId) -> Option<Entity> {
    world.resource::<Mirrors>().get(id)
}

#[tokio::test(start_paused = true)]
async fn the_mirror_follows_spawns_changes_removals_calls_and_despawns() {
    let (server, mut app) = (Server::start(), App::new());
    app.add_plugins(ClientPlugin)
        .mirror::<Label>()
        .receive::<Label>()
        .insert_resource(Connection(server.join().await))
        .update();
    let me = app.world().entity(copy_of(app.world(), NetId(ME)).unwrap());
    assert_eq!(me.get::<MirrorPose>().unwrap().0.point(), START);
    assert!(me.contains::<Me>());
    let (me, remote) = (me.id(), server.last_world());

    let (slot, id) = (1, OTHER.0);
    (remote.lock()).send(|frame| frame.spawns.push(Spawn { slot, id }));
    update_until(&mut app, |world| copy_of(world, OTHER).is_some()).await;
    let other = copy_of(app.world(), OTHER).unwrap();
    for text in [Some("bob"), Some("rob"), None] {
        let (mut body, mut state) = (Body::default(), Vec::new());
        let value = text.map(|text| name(text).encode_to_vec());
        body.put_component(slot, NAME, value.as_deref());
        body.drain_into(&mut state);
        remote.lock().send(|frame| frame.state = state.into());
        let shows = |world: &World| world.get::<Label>(other).map(|label| &*label.text) == text;
        update_until(&mut app, shows).await;
    }

    remote.lock().call("ahoy");
    update_until(&mut app, |world| {
        let rpcs = world.resource::<Messages<Rpc<Label>>>();
        (rpcs.iter_current_update_messages())
            .any(|rpc| rpc.message.text == "ahoy" && rpc.entity == Some(me))
    })
    .await;

    remote.lock().send(|frame| frame.despawns.push(slot));
    update_until(&mut app, |world| world.get_entity(other).is_err()).await;
    app.world_mut().remove_resource::<Connection>();
    update_until(&mut app, |world| world.get_entity(me).is_err()).await;
}

//! A whole cluster on a 3D map.

use evershard::{
    Map, MapKind, MapRow, Maps, MeshData, NavMesh,
    client::{Client, Point},
    sim::__internal::admin_request,
};
use evershard_plugins::recording::{Replay, Step};

use crate::scenario::*;

const START: Point = Point::xyz(14.0, 0.0, 3.0);
const ABOVE: Point = Point::xyz(14.0, 3.0, 1.0);

/// The only map is a corridor, whose west end leads to a ramp, and that to a deck above it.
fn two_decks() -> Config {
    let floor = |x0, y0, x1, y1, z: f32| {
        let corners = [
            (x0, y0, z),
            (x1, y1, z),
            (x1, y1, z + 2.0),
            (x0, y0, z + 2.0),
        ];
        corners.map(|(x, y, z)| Point::xyz(x, y, z))
    };
    let mesh = MeshData::from_quads([
        floor(2.0, 0.0, 16.0, 0.0, 2.0),
        floor(0.0, 0.0, 2.0, 0.0, 2.0),
        floor(0.0, 0.0, 2.0, 0.0, 0.0),
        floor(2.0, 0.0, 8.0, 3.0, 0.0),
        floor(8.0, 3.0, 16.0, 3.0, 0.0),
        floor(8.0, 3.0, 16.0, 3.0, 2.0),
    ]);
    let (mut row, mut config) = (MapRow::new("town", MapKind::Public), two_spaces());
    row.spawn = Some(START);
    let map = Map::with_mesh(row, NavMesh::new(mesh).unwrap());
    config.game_spec.maps = Maps::new(vec![map]).unwrap();
    config
}

async fn arrival(client: &Client, place: Point) {
    let arrived = client.wait_until(|view| {
        let pose = view.me().and_then(|me| me.pose());
        pose.is_some_and(|it| it.point() == place)
    });
    arrived.await.unwrap();
}

#[test]
fn a_climb_is_predicted_and_outlasts_its_space() {
    let _ = run(default_run(), two_decks(), async |cluster| {
        let ada = cluster.join("ada").await;
        let predicted = || ada.predicted_pose().unwrap().point();
        ada.play_for(SECOND).await;
        ada.move_to(ABOVE).unwrap();
        sleep(MILLISECOND).await;
        assert!(predicted().x < START.x && ada.position() == Some(START));

        while predicted().y < 2.0 {
            ada.play_for(SECOND / 10).await;
            let at = predicted();
            assert!(ada.view(|view| view.terrain().is_free(at)), "{at:?}");
        }
        cluster.kill_space_of(&ada).await;
        arrival(&ada, ABOVE).await;
        ada.play_for(SECOND).await;
        assert_eq!(predicted(), ABOVE);
    });
}

#[test]
fn routes_and_steering_between_decks_replay() {
    let _ = run(default_run(), two_decks(), async |cluster| {
        let ada = cluster.join("ada").await;
        ada.take_views();
        let rows = cluster
            .admin(&format!("POST /worlds/{}/record", ada.world()))
            .await;
        ada.fresh_view().await;
        let bob = cluster.join("bob").await;
        bob.steer(Point::new(-1.0, -0.3)).unwrap();
        ada.move_to(ABOVE).unwrap();
        arrival(&ada, ABOVE).await;
        ada.play_for(SECOND).await;

        cluster
            .admin(&format!("POST /recordings/{}/stop", ada.world()))
            .await;
        let request = format!("GET /recordings/{}/file", rows[0]["id"].as_str().unwrap());
        let (_, file) = admin_request(&cluster.appmgr, &request, String::new()).await;
        let mut replay = Replay::open(&two_decks().game_spec, &file[..]).unwrap();
        while let Step::Ticked { differing, .. } = replay.step().unwrap() {
            assert!(differing.is_empty(), "{differing:?}");
        }
        let state = replay.state();
        let position = |name| crate::support::component(&state, name, "Position");
        assert_eq!(position("ada")["y"], 3.0);
        assert!(position("bob")["x"].as_f64() < Some(0.1));
    });
}

//! 3D maps: a level's file, and the navigation mesh that a client is sent.

use base64::{Engine, prelude::BASE64_STANDARD};
use evershard_assets::{Assets, maps::Maps};
use evershard_protocol::terrain::{MeshData, NavMesh, Obstacle, OffMeshLink, Point, Terrain};

use crate::{Target, damage};

/// The input is a `.glb`, a `.gltf` or an `.obj`, as its first byte tells.
pub const LEVEL: Target = Target {
    check: check_level,
    seeds: level_seeds,
    damage: damage::text,
};

/// The input is an `evershard.world.NavMesh`.
pub const MESH: Target = Target {
    check: |input| NavMesh::from_bytes(input.to_vec().into()).map(walk).is_ok(),
    seeds: mesh_seeds,
    damage: damage::message,
};

const OBJ: &str = "o Floor-col
v 0 0 0
v 0 0 9
v 9 0 9
v 9 0 0
vn 0 1 0
f 1//1 2//1 3//1 4//1
g Spawn
v 4 0 4
v 4 0 5
v 5 0 4
f -3 -2 -1
";

fn check_level(input: &[u8]) -> bool {
    let name = match input.first() {
        Some(b'g') => "hall.glb",
        Some(b'{') => "hall.gltf",
        _ => "hall.obj",
    };
    // A wide agent bakes quickly.
    let list = format!("name,kind,map,agent_radius\nm,public,{name},1");
    let files = [(name, input), ("worlds.csv", list.as_bytes())];
    let assets = Assets::in_memory(files.map(|(name, bytes)| (name.into(), bytes.to_vec())));
    let maps = match Maps::load(&assets) {
        Ok(maps) => maps,
        Err(error) => {
            assert!(error.to_string().contains(name), "{error}");
            return false;
        }
    };
    let map = maps.get("m").unwrap();
    assert!(map.terrain().is_free(map.spawn));
    let objects = map.objects.iter().map(|object| object.area);
    for area in objects.chain(map.portals.iter().map(|portal| portal.area)) {
        let Obstacle { centre, size } = area.solid();
        assert!(centre.is_finite() && size.is_finite(), "{area:?}");
    }
    walk(map.mesh.clone().unwrap());
    true
}

/// What a client does with a mesh, before and after a door closes.
fn walk(mesh: NavMesh) {
    let (centre, corners) = (mesh.centre(), mesh.data().vertices.clone());
    let mut terrain = Terrain::Mesh(mesh);
    for _ in 0..2 {
        for &corner in corners.iter().take(8) {
            let direction = Point::new(centre.x - corner.x, centre.z - corner.z);
            let mut points = vec![terrain.steer(corner, direction, 2.0)];
            points.extend(terrain.nearest_free(corner));
            points.extend(terrain.check_path(corner, &[centre]).unwrap_or_default());
            let route = terrain.find_route(corner, centre);
            points.extend(route.into_iter().flat_map(|it| it.points));
            assert!(points.iter().all(|it| it.is_finite()), "{points:?}");
        }
        terrain.add_obstacle(Obstacle {
            centre: Point::xyz(centre.x + 1.0, centre.y, centre.z),
            size: Point::xyz(1.0, 2.0, 3.0),
        });
    }
}

fn level_seeds() -> Vec<Vec<u8>> {
    let corners = [[0, 0, 0], [0, 0, 9], [9, 0, 9], [9, 0, 0]];
    let floats = corners.as_flattened().iter().map(|&it| it as f32);
    let indexes = [0_u16, 1, 2, 0, 2, 3].map(u16::to_le_bytes);
    let buffer = Vec::from_iter(floats.flat_map(f32::to_le_bytes).chain(indexes.concat()));
    let document = |uri: &str| include_str!("../seeds/hall.gltf").replace(r#", "uri": """#, uri);
    let uri = format!(
        r#", "uri": "data:application/octet-stream;base64,{}""#,
        BASE64_STANDARD.encode(&buffer)
    );
    let chunk =
        |kind: &[u8], bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), kind, bytes].concat();
    let mut json = document("").into_bytes();
    json.resize(json.len().next_multiple_of(4), b' ');
    let chunks = [chunk(b"JSON", &json), chunk(b"BIN\0", &buffer)].concat();
    let header = [
        *b"glTF",
        2_u32.to_le_bytes(),
        (12 + chunks.len() as u32).to_le_bytes(),
    ];
    vec![
        OBJ.into(),
        document(&uri).into(),
        [header.concat(), chunks].concat(),
    ]
}

fn mesh_seeds() -> Vec<Vec<u8>> {
    let floor = |(x0, y0), (x1, y1)| {
        let corners = [(x0, y0, 0.0), (x1, y1, 0.0), (x1, y1, 4.0), (x0, y0, 4.0)];
        corners.map(|(x, y, z)| Point::xyz(x, y, z))
    };
    let ramp = floor((8.0, 0.0), (12.0, 2.0));
    let mut data = MeshData::from_quads([
        floor((0.0, 0.0), (8.0, 0.0)),
        ramp,
        floor((0.0, 4.0), (6.0, 4.0)),
    ]);
    data.polygons[1].surface = vec![[ramp[0], ramp[1], ramp[2]], [ramp[0], ramp[2], ramp[3]]];
    data.links.push(OffMeshLink {
        from: Point::xyz(7.0, 0.0, 1.0),
        to: Point::xyz(5.0, 4.0, 1.0),
        both_ways: true,
    });
    vec![NavMesh::new(data).unwrap().to_bytes().into()]
}

//! The plaza on bevy_replicon. Deciding who sees what, and telling the library, is not timed.

use anyhow::{Context, ensure};
use bevy::{prelude::*, state::app::StatesPlugin};
use bevy_replicon::{
    prelude::*,
    server::visibility::{
        client_visibility::ClientVisibility, filters_mask::FilterBit, registry::FilterRegistry,
    },
    shared::{
        backend::channels::{ClientChannel, ServerChannel},
        replication::registry::ReplicationRegistry,
        server_entity_map::ServerEntityMap,
    },
    test_app::{ServerTestAppExt, TestClientEntity},
};
use bytes::Bytes;
use peers::{Contender, Plaza, Point, Pose, Traffic, Walker};
use serde::{Deserialize, Serialize};

const MAX_MESSAGE_BYTES: usize = 1200;
/// Where a mutation message has the index that acknowledges it.
const MUTATE_INDEX: std::ops::Range<usize> = 1..3;

fn main() -> anyhow::Result<()> {
    peers::measure::<Replicon>()
}

/// One component, since each costs the library a pass over every pair of entity and client.
#[derive(Component, Serialize, Deserialize)]
struct Placement {
    x: f32,
    y: f32,
    z: f32,
    yaw: f32,
}

impl From<Pose> for Placement {
    fn from(Pose { at, yaw }: Pose) -> Self {
        let Point { x, z } = at;
        Self { x, y: 0.0, z, yaw }
    }
}

#[derive(Component)]
struct Walking(Walker);

#[derive(Resource)]
struct Ground {
    side: f32,
    random: fastrand::Rng,
}

fn walk(mut ground: ResMut<Ground>, mut walkers: Query<(&mut Walking, &mut Placement)>) {
    let Ground { side, random } = &mut *ground;
    for (mut walking, mut placement) in &mut walkers {
        walking.0.step(*side, random);
        *placement = walking.0.pose.into();
    }
}

fn new_app() -> App {
    let replicon = RepliconPlugins
        .set(ServerPlugin::new(PostUpdate))
        .set(RepliconSharedPlugin {
            auth_method: AuthMethod::None,
        });
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, StatesPlugin, replicon))
        .replicate::<Placement>()
        .finish();
    app
}

fn pose_of(world: &World, entity: Entity) -> Option<Pose> {
    let &Placement { x, z, yaw, .. } = world.get(entity)?;
    let at = Point { x, z };
    Some(Pose { at, yaw })
}

struct Client {
    connection: Entity,
    /// By entity.
    sees: Vec<bool>,
}

struct Replicon {
    plaza: Plaza,
    server: App,
    in_range: FilterBit,
    entities: Vec<Entity>,
    clients: Vec<Client>,
    /// The first client, which is a real one.
    witness: App,
    sent: Vec<(Entity, usize, Bytes)>,
}

impl Replicon {
    fn truth(&self) -> Vec<Pose> {
        let pose = |&entity| pose_of(self.server.world(), entity).expect("none is despawned");
        self.entities.iter().map(pose).collect()
    }

    /// Acknowledges for every client but the real one. Returns what it would have said for that.
    fn deliver(&mut self) -> Vec<u8> {
        let mut to_server = self.server.world_mut().resource_mut::<ServerMessages>();
        let mut to_witness = self.witness.world_mut().resource_mut::<ClientMessages>();
        let mut expected = Vec::new();
        for messages in self.sent.chunk_by(|one, next| one.0 == next.0) {
            let acks: Vec<u8> = (messages.iter())
                .filter(|(_, channel, _)| *channel == usize::from(ServerChannel::Mutations))
                .flat_map(|(.., message)| message[MUTATE_INDEX].iter().copied())
                .collect();
            let client = messages[0].0;
            if client == self.clients[0].connection {
                expected.extend(acks);
                for (_, channel, message) in messages {
                    to_witness.insert_received(*channel, message.clone());
                }
            } else if !acks.is_empty() {
                to_server.insert_received(client, ClientChannel::MutationAcks, acks);
            }
        }
        expected
    }

    fn run_witness(&mut self, expected_acks: &[u8]) -> anyhow::Result<()> {
        self.witness.update();
        let from_witness = self.witness.world().resource::<ClientMessages>();
        let acks: Vec<u8> = (from_witness.iter_sent())
            .flat_map(|(_, message)| message.iter().copied())
            .collect();
        ensure!(
            acks == expected_acks,
            "a real client acknowledges otherwise"
        );
        self.server.exchange_with_client(&mut self.witness);

        let world = self.witness.world();
        let mirrors = world.resource::<ServerEntityMap>().to_client();
        let view: Vec<_> = (self.entities.iter())
            .map(|entity| pose_of(world, *mirrors.get(entity)?))
            .collect();
        self.plaza.check_view(&self.truth(), &view)
    }
}

impl Contender for Replicon {
    fn open(plaza: &Plaza) -> anyhow::Result<Self> {
        let (mut server, mut witness) = (new_app(), new_app());
        let (side, random) = (plaza.side, fastrand::Rng::with_seed(2));
        server
            .insert_resource(Ground { side, random })
            .add_systems(Update, walk);
        let in_range =
            (server.world_mut()).resource_scope(|world, mut filters: Mut<FilterRegistry>| {
                world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                    filters.register_scope::<Entity>(
                        world,
                        &mut registry,
                        ScopeLifetime::WhileVisible,
                    )
                })
            });
        server.connect_client(&mut witness);
        let first = witness.world().get_resource::<TestClientEntity>();
        let mut connections = vec![**first.context("the client did not connect")?];
        let world = server.world_mut();
        connections.extend((1..plaza.clients).map(|_| {
            let max_size = MAX_MESSAGE_BYTES;
            world.spawn(ConnectedClient { max_size }).id()
        }));
        let entities = plaza.starts.iter().map(|&walker| {
            let placement = Placement::from(walker.pose);
            (world.spawn((Replicated, Walking(walker), placement))).id()
        });
        // The library shows everything until it is told otherwise.
        let clients = connections.into_iter().map(|connection| Client {
            connection,
            sees: vec![true; plaza.starts.len()],
        });
        Ok(Self {
            plaza: plaza.clone(),
            entities: entities.collect(),
            clients: clients.collect(),
            server,
            in_range,
            witness,
            sent: Vec::new(),
        })
    }

    fn prepare(&mut self, tick: usize) {
        let (truth, Plaza { near, far, .. }) = (self.truth(), &self.plaza);
        for (index, client) in self.clients.iter_mut().enumerate() {
            if !Plaza::checks_range(index, tick) {
                continue;
            }
            let world = self.server.world_mut();
            let mut visibility = (world.get_mut::<ClientVisibility>(client.connection))
                .expect("every client is authorised");
            for ((sees, other), &entity) in client.sees.iter_mut().zip(&truth).zip(&self.entities) {
                let reach = if *sees && tick > 0 { far } else { near };
                let in_range = other.at.distance_squared(truth[index].at) <= reach * reach;
                if std::mem::replace(sees, in_range) != in_range {
                    visibility.set(entity, self.in_range, in_range);
                }
            }
        }
    }

    fn tick(&mut self, _: usize) {
        self.server.update();
        let mut messages = self.server.world_mut().resource_mut::<ServerMessages>();
        self.sent.extend(messages.drain_sent());
    }

    fn answer(&mut self, _: usize) -> anyhow::Result<Traffic> {
        let expected_acks = self.deliver();
        self.run_witness(&expected_acks)?;
        let sights = self.clients.iter().flat_map(|client| &client.sees);
        Ok(Traffic {
            bytes: self.sent.drain(..).map(|(.., message)| message.len()).sum(),
            visible: sights.filter(|&&sees| sees).count(),
        })
    }
}

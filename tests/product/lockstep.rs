//! The lockstep example's game, in real time on loopback, over links that lose 20% each way.

#[path = "../../examples/lockstep/arena.rs"]
mod arena;
#[path = "../../examples/lockstep/bot.rs"]
mod bot;
#[path = "../../examples/lockstep/rules.rs"]
mod rules;

use std::sync::Arc;

use evershard::{
    __internal::{LocalCluster, LocalParts},
    Game, HostOptions,
    client::{Client, Connector, Event, Random, WorldEvent},
    lockstep::{LockstepPlugin, ResyncCause, Step},
};
use evershard_cluster::{
    calls::Caller,
    node::{ClusterSecret, Environment},
};
use evershard_gateway::login::{self, PasswordCost};
use evershard_protocol::proto::store::ListWorlds;
use evershard_space::TickPool;
use evershard_store::MemoryStore;
use evershard_transport::SystemSockets;
use futures_util::future::{select_all, try_join_all};
use tokio::time::timeout;

use self::{
    bot::{Bot, agreed_frames},
    rules::{PLAYERS, RulesPlugin},
};
use crate::support::TIMEOUT;

/// Without a referee, so nobody wins and snapshots come from the clients.
fn game() -> Game {
    Game::new("pucks")
        .plugin("lockstep", LockstepPlugin::new().snapshot_every(20))
        .plugin("rules", RulesPlugin)
}

async fn log_in(connector: Connector) -> Vec<Client> {
    let logins = PLAYERS.iter().zip(1..);
    let logins = logins.map(|(name, seed)| bot::connect(connector.clone(), name, seed));
    try_join_all(logins).await.unwrap()
}

/// Lets the bots play until `done`, which is shown each step. A desync fails the test.
async fn play(bots: &mut [Bot], mut done: impl FnMut(&[Bot], Step) -> bool) {
    let playing = async {
        loop {
            let steps = bots.iter_mut().map(|bot| Box::pin(bot.step()));
            let step = select_all(steps).await.0.unwrap();
            if done(bots, step) {
                return;
            }
        }
    };
    timeout(TIMEOUT, playing).await.expect("the match goes on");
}

fn gems(bot: &Bot) -> u32 {
    let pucks = bot.game.state().into_iter().flat_map(|arena| &arena.pucks);
    pucks.map(|puck| puck.gems).sum()
}

/// Plays until all have run this many more frames, and their inputs have won a gem.
async fn agree_on(frames: usize, bots: &mut [Bot]) {
    let goal = bots.iter().map(|bot| bot.game.frame()).max().unwrap() + frames as u64;
    let gems_before = gems(&bots[0]);
    play(bots, |bots, _| {
        agreed_frames(bots).unwrap() >= frames
            && bots.iter().all(|bot| bot.game.frame() >= goal)
            && gems(&bots[0]) > gems_before
    })
    .await;
}

#[tokio::test]
async fn clients_agree_on_every_hash_and_catch_up_when_they_resume_or_start_over() {
    let host = game().host(HostOptions::new()).await.unwrap();
    let clients = log_in(Connector::new(host.url()).unwrap()).await;
    let mut bots: Vec<Bot> = clients.iter().map(Bot::new).collect();
    agree_on(100, &mut bots).await;

    let resumes = clients[1].stats().resumes;
    clients[1].cut_link();
    play(&mut bots, |_, _| clients[1].stats().resumes > resumes).await;
    agree_on(20, &mut bots).await;

    // Until a client's snapshot has been taken, it would start from frame 0.
    let mut start = 0;
    while start == 0 {
        bots.pop();
        bots.push(Bot::new(&clients[2]));
        play(&mut bots, |bots, _| bots[2].game.state().is_some()).await;
        start = bots[2].game.frame();
        agree_on(20, &mut bots).await;
    }

    assert_eq!(start % 20, 0);
    let is_rpc = |event| matches!(event, Event::World(WorldEvent::Rpc { .. }));
    assert!(!std::iter::from_fn(|| clients[0].try_event()).any(is_rpc));
    host.stop().await.unwrap();
}

#[tokio::test]
async fn a_match_survives_the_death_of_its_space() {
    let cluster = LocalCluster::start(LocalParts {
        environment: Environment::in_process(ClusterSecret::new(b"the secret of this one test")),
        sockets: Arc::new(SystemSockets),
        store: Arc::new(MemoryStore::default()),
        pool: TickPool::inline(),
        game_spec: game().game_spec(None).unwrap(),
        spaces: 2,
        listen: ([127, 0, 0, 1], 0).into(),
        login: login::Settings {
            password_cost: PasswordCost::LOWEST,
            ..Default::default()
        },
        game: Default::default(),
        appmgr: Default::default(),
    });
    let cluster = cluster.await.unwrap();
    let (discovery, sockets) = (Arc::new(cluster.login.gateway()), Arc::new(SystemSockets));
    let connector = Connector::from_parts(discovery, sockets, Random::from_system());
    let clients = log_in(connector).await;
    let mut bots: Vec<Bot> = clients.iter().map(Bot::new).collect();
    agree_on(60, &mut bots).await;
    let caller = Caller::new(cluster.appmgr.node());
    let row = async || {
        let listed = caller.call(&ListWorlds::default()).await;
        listed.unwrap().worlds.remove(0)
    };
    let before = row().await;

    let mut nodes = cluster.nodes.iter();
    let space = nodes.find(|node| node.id().0 == before.space).unwrap();
    space.kill();

    // Far more frames than can have been on their way.
    let goal = bots[0].game.frame() + 80;
    play(&mut bots, |bots, step| {
        if let Step::Resynced { cause, .. } = step {
            assert_ne!(cause, ResyncCause::NewMatch);
        }
        bots.iter().all(|bot| bot.game.frame() >= goal)
    })
    .await;
    agree_on(20, &mut bots).await;
    let after = row().await;
    assert!(after.id == before.id && after.epoch > before.epoch && after.space != before.space);
    cluster.kill();
}

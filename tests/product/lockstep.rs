//! The lockstep example's game, over connections that lose 20% each way.

#[path = "../../examples/lockstep/arena.rs"]
mod arena;
#[path = "../../examples/lockstep/bot.rs"]
mod bot;
#[path = "../../examples/lockstep/rules.rs"]
mod rules;

use evershard::{
    Game, HostOptions,
    client::{Client, Connector, Event, WorldEvent},
    lockstep::{LockstepPlugin, ResyncCause, Step},
};
use futures_util::future::{select_all, try_join_all};
use tokio::time::timeout;

use self::{
    bot::{Bot, agreed_frames},
    rules::{PLAYERS, RulesPlugin},
};
use crate::{scenario::*, support::TIMEOUT};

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
    assert!(!clients[0].take_events().any(is_rpc));
    host.stop().await.unwrap();
}

#[test]
fn a_match_survives_the_death_of_its_space() {
    let mut config = two_spaces();
    config.game_spec = game().game_spec(None).unwrap();
    let _ = run(default_run(), config, async |cluster| {
        let clients = log_in(cluster.connector()).await;
        let mut bots: Vec<Bot> = clients.iter().map(Bot::new).collect();
        agree_on(60, &mut bots).await;
        let before = cluster.world_of(&clients[0]).await;

        cluster.kill_space_of(&clients[0]).await;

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
        let after = cluster.world_of(&clients[0]).await;
        assert!(after.id == before.id && after.epoch > before.epoch && after.space != before.space);
    });
}

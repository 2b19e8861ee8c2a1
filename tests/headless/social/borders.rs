//! A border between regions changes nothing of a player's social life.

use evershard::{client::WorldEvent, social::queue_status::Stage};

use super::*;

#[test]
fn a_crossing_keeps_a_ticket_and_changes_no_status_for_anyone() {
    let assets = tempfile::tempdir().unwrap();
    let maps = "name,kind,region_size\nplain,public,100\narena,dungeon,\n";
    std::fs::write(assets.path().join("worlds.csv"), maps).unwrap();
    let (mut world, ada, bob) = (TestWorld::new().on_assets(assets.path(), "plain"))
        .with_feature(Matchmaker::default().queue("pairs", Queue::new("arena", 2, 2)))
        .with_feature(Parties::default())
        .with_feature(Guilds::default())
        .with_feature(Friends::default())
        .with_ada_and_bob();
    let cy = world.join("cy");
    for player in [ada, bob, cy] {
        world.insert(player, Position::new(20.0, 50.0));
    }
    world.form_party((ada, "ada"), &[(bob, "bob")]);
    world.grant_request(ada, friend_request::Action::Add("bob".into()));
    world.grant_request(bob, friend_request::Action::Add("ada".into()));
    let (name, open) = ("Miners".into(), false);
    world.grant_request(cy, guild_request::Action::Create(FoundGuild { name, open }));
    world.grant_request(cy, guild_request::Action::Invite("ada".into()));
    let queue = EnterQueue {
        queue: "pairs".into(),
        ..Default::default()
    };
    world.grant_request(ada, queue_request::Action::Enter(queue));
    world.run_for(SECOND);
    let (before, stage) = (
        world.view(ada).world(),
        world.own::<QueueStatus>(ada).stage(),
    );
    assert_ne!(stage, Stage::default());
    assert_eq!(world.own::<GuildStatus>(ada).invitations.len(), 1);
    world.clear_history();

    world.call(ada, MoveTo { x: -15.0, z: 50.0 });
    world.run_for(SECOND * 9);
    assert_ne!(world.view(ada).world(), before);
    for player in [ada, bob, cy] {
        let changes = world.events(player).iter();
        let changes = changes
            .filter(|it| matches!(it, WorldEvent::Changed { .. } | WorldEvent::Removed { .. }));
        assert_eq!(Vec::from_iter(changes), Vec::<&WorldEvent>::new());
    }
    assert_eq!(world.own::<QueueStatus>(ada).stage(), stage);
}

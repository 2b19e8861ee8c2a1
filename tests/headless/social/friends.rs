use evershard::social::friend_request::Action::{self, *};

use super::*;
use crate::protos::Award;

fn whisper(name: &str, text: &str) -> Action {
    let (name, text) = (name.into(), text.into());
    Whisper(WhisperTo { name, text })
}

fn friends(world: &TestWorld, player: Player) -> Vec<(String, bool, String)> {
    let friends = world
        .own::<FriendsStatus>(player)
        .friends
        .clone()
        .into_iter();
    friends.map(|it| (it.name, it.online, it.map)).collect()
}

#[test]
fn friends_see_where_each_other_are_and_those_who_only_ask_do_not() {
    let (mut world, ada) = world().with_feature(Friends::default()).with_ada();
    let bob = world.join_on("belt", "bob");
    world.grant_request(ada, Add("Bob".into()));
    let asked = world.own::<FriendsStatus>(ada).outgoing[0].clone();
    assert_eq!(
        (&*asked.name, asked.online, &*asked.map),
        ("bob", false, "")
    );
    assert_eq!(names(&world.own::<FriendsStatus>(bob).incoming), ["ada"]);
    world.grant_request(bob, Add("ada".into()));
    assert_eq!(friends(&world, ada), [("bob".into(), true, "belt".into())]);

    // Sooner than a refresh would tell, and that three times.
    world.call(bob, Enter::map("wreck"));
    world.run_for(SECOND / 2);
    assert_eq!(friends(&world, ada), [("bob".into(), true, "wreck".into())]);
    world.log_out(bob);
    world.run_ticks(5);
    assert_eq!(friends(&world, ada), [("bob".into(), false, "".into())]);
    world.refuse_request(ada, whisper("bob", "hello?"), "bob is offline");

    world.grant_request(ada, Remove("bob".into()));
    world.join("bob");
    world.run_for(SECOND);
    assert_eq!(world.own::<FriendsStatus>(bob), FriendsStatus::default());
}

#[test]
fn a_block_stops_whispers_lines_invitations_and_requests_until_it_is_lifted() {
    let world = world()
        .with_feature(Friends::default())
        .with_feature(Parties::default());
    let (mut world, ada) = world.with_feature(Guilds::default()).with_ada();
    let bob = world.join_on("belt", "bob");
    let (name, open) = ("Pests".into(), false);
    world.grant_request(
        bob,
        guild_request::Action::Create(FoundGuild { name, open }),
    );
    let pester = |world: &mut TestWorld| {
        world.grant_request(bob, whisper("ADA", "psst"));
        world.grant_request(bob, Add("ada".into()));
        world.grant_request(bob, party_request::Action::Invite("ada".into()));
        world.grant_request(bob, guild_request::Action::Invite("ada".into()));
        [
            world.lines(ada).len(),
            world.own::<FriendsStatus>(ada).incoming.len(),
            world.own::<PartyStatus>(ada).invited_by.len(),
            world.own::<GuildStatus>(ada).invitations.len(),
        ]
    };
    assert_eq!(pester(&mut world), [1, 1, 1, 1]);
    assert_eq!(world.lines(ada), ["Whisper bob: psst"]);
    world.grant_request(ada, Block("bob".into()));
    world.crash();
    assert_eq!(pester(&mut world), [1, 0, 0, 0]);
    assert_eq!(names(&world.own::<FriendsStatus>(ada).blocked), ["bob"]);
    world.refuse_request(ada, Add("bob".into()), "you have blocked bob");
    world.grant_request(ada, Unblock("bob".into()));
    assert_eq!(pester(&mut world), [2, 1, 1, 1]);
}

#[test]
fn requests_cannot_fill_a_mailbox_and_fail_clearly_without_the_store() {
    let (mut world, ada, bob) = world().with_feature(Friends::default()).with_ada_and_bob();
    world.refuse_request(ada, Add("ada".into()), "that is you");
    world.refuse_request(ada, whisper("bob", "two\nlines"), "one line");
    world.set_store_down(true);
    world.refuse_request(ada, Add("bob".into()), "does not answer");
    world.set_store_down(false);
    (0..100).for_each(|points| world.grant(bob, Award { points }));
    world.refuse_request(ada, Add("bob".into()), "too much unread mail");
    world.grant_request(ada, Block("bob".into()));
}

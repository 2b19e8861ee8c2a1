use evershard::{
    actors::Actor,
    social::guild_request::Action::{self, *},
};

use super::*;
use crate::protos::Vault;

fn create(name: &str, open: bool) -> Action {
    let name = name.into();
    Create(FoundGuild { name, open })
}

fn rank(member: &str, rank: &str) -> Action {
    let (member, rank) = (member.into(), rank.into());
    SetRank(evershard::social::SetRank { member, rank })
}

fn roster(world: &mut TestWorld, player: Player) -> Vec<String> {
    let members = world.ask(player, ShowRoster(true)).roster.unwrap().members;
    let describe = |it: GuildMember| {
        it.contact
            .map(|who| format!("{} {} {}", who.name, it.rank, who.map))
    };
    members.into_iter().filter_map(describe).collect()
}

#[test]
fn ranks_decide_who_may_do_what_and_an_offline_member_hears_later() {
    let ranks = [
        Rank::officer("admiral"),
        Rank::officer("captain"),
        Rank::member("pilot"),
        Rank::member("cadet"),
    ];
    let (mut world, ada, bob) = world()
        .with_feature(Guilds::default().ranks(ranks))
        .with_ada_and_bob();
    let cy = world.join_on("belt", "cy");
    world.grant_request(ada, create(" Star Fleet", false));
    world.refuse_request(bob, create("STAR FLEET", true), "of that name already");
    world.refuse_request(bob, Join("star fleet".into()), "need an invitation");
    world.log_out(bob);
    world.grant_request(ada, Invite("bob".into()));
    world.join("bob");
    world.run_for(SECOND);
    let invitation = world.own::<GuildStatus>(bob).invitations[0].clone();
    assert_eq!(
        [invitation.guild, invitation.from.unwrap().name],
        ["Star Fleet", "ada"]
    );
    world.grant_request(bob, Join("star fleet".into()));
    world.refuse_request(bob, Invite("cy".into()), "does not allow");
    world.refuse_request(ada, rank("bob", "king"), "admiral, captain, pilot, cadet");
    world.grant_request(ada, rank("bob", "captain"));
    world.grant_request(bob, Invite("cy".into()));
    world.grant_request(cy, Join("Star Fleet".into()));

    world.refuse_request(bob, Kick("ada".into()), "does not rank below you");
    world.refuse_request(bob, rank("cy", "captain"), "below your own");
    world.refuse_request(bob, SetOpen(true), "only the leader");
    world.grant_request(bob, rank("cy", "pilot"));
    world.grant_request(cy, Say("aye".into()));
    assert_eq!(world.lines(ada), ["Guild cy: aye"]);
    world.crash();
    assert_eq!(
        roster(&mut world, cy),
        ["ada admiral harbor", "bob captain harbor", "cy pilot belt"]
    );

    world.log_out(cy);
    world.grant_request(ada, Leave(true));
    assert_eq!(roster(&mut world, bob), ["bob admiral harbor", "cy pilot "]);
    assert_eq!(
        (
            world.own::<GuildStatus>(bob).officer,
            &*world.own::<GuildStatus>(bob).rank
        ),
        (true, "admiral")
    );
    world.grant_request(bob, Kick("cy".into()));
    world.join("cy");
    world.run_for(SECOND);
    assert_eq!(world.own::<GuildStatus>(cy), GuildStatus::default());
    world.refuse_request(cy, Join("Star Fleet".into()), "need an invitation");
}

#[test]
fn bad_names_are_refused_and_of_two_who_race_for_the_last_place_one_gets_it() {
    let (mut world, ada, bob) = world()
        .with_feature(Guilds::default().max_members(2))
        .with_ada_and_bob();
    let cy = world.join_on("belt", "cy");
    for (name, why) in [
        (" ", "empty"),
        (&*"x".repeat(33), "at most 32"),
        ("a\u{202e}b", "U+202E"),
    ] {
        world.refuse_request(ada, create(name, true), why);
    }
    world.refuse_request(ada, Join("nowhere".into()), "no such guild");
    world.grant_request(ada, create("a/b", true));
    Join("a/b".into()).call(&mut world, bob, 0);
    world.refuse_request(cy, Join("a/b".into()), "full");
    assert_eq!(roster(&mut world, bob).len(), 2);

    // Each letter about the first joining comes after the second has been asked for.
    Leave(true).call(&mut world, bob, 0);
    Join("a/b".into()).call(&mut world, bob, 0);
    Leave(true).call(&mut world, bob, 0);
    world.grant_request(bob, create("own", false));
    assert_eq!(world.own::<GuildStatus>(bob).name, "own");
    assert_eq!(roster(&mut world, ada), ["ada leader harbor"]);
}

#[test]
fn an_empty_guild_frees_its_name_unless_the_game_keeps_state_in_it() {
    let treasury = |app: &mut App| {
        _ = app
            .init_resource::<Vault>()
            .persist_resource::<Vault>("vault")
    };
    let plain = || world().with_feature(Guilds::default());
    for (world, why) in [
        (plain(), ""),
        (
            plain().with_actor("guild", treasury),
            "there is a guild of that name already",
        ),
    ] {
        let (mut world, ada, bob) = world.with_ada_and_bob();
        world.grant_request(ada, create("Miners", true));
        world.grant_request(ada, Leave(true));
        assert_eq!(
            world
                .loaded_actors()
                .contains(&Actor::at("guild", "miners")),
            !why.is_empty()
        );
        world.refuse_request(bob, Join("Miners".into()), "no such guild");
        assert_eq!(world.ask(bob, create("Miners", true)).error, why);
        assert_eq!(
            world.ask(ada, create("Miners", true)).error.is_empty(),
            !why.is_empty()
        );
    }
}

//! The sample game's guilds.

use super::*;
use crate::game::{protos::*, ships};

fn miners() -> (TestWorld, Player, Player) {
    let (mut world, ada) = ships().test_world().with_ada();
    let bob = world.join_on("belt", "bob");
    world.call(
        ada,
        CreateGuild {
            name: "Miners".into(),
        },
    );
    world.run_for(SECOND / 2);
    world.call(
        bob,
        JoinGuild {
            name: "miners".into(),
        },
    );
    world.call(ada, Deposit { credits: 30 });
    world.run_for(SECOND / 2);
    (world, ada, bob)
}

#[test]
fn members_in_two_worlds_follow_the_bank_and_one_of_two_withdrawals_is_paid() {
    let (mut world, ada, bob) = miners();
    assert_eq!(
        world.rpcs::<InGuild>(bob),
        [InGuild {
            name: "Miners".into()
        }]
    );
    assert_eq!(world.rpcs::<Deposited>(ada), [Deposited { credits: 30 }]);
    assert_eq!(
        world.own::<GuildBank>(bob),
        GuildBank {
            guild: "Miners".into(),
            credits: 30
        }
    );
    for player in [ada, bob] {
        world.call(player, Withdraw { credits: 20 });
    }
    world.run_for(SECOND / 2);
    assert_eq!(
        [ada, bob].map(|it| world.rpcs::<Withdrew>(it)[0].credits),
        [20, 0]
    );
    assert_eq!(
        [ada, bob].map(|it| world.own::<Wallet>(it).credits),
        [90, 100]
    );
    assert_eq!(world.own::<GuildBank>(bob).credits, 10);
    assert!(
        world
            .refused(ada, Deposit { credits: 91 })
            .contains("have 90")
    );
    assert!(
        world
            .refused(bob, CreateGuild { name: "Two".into() })
            .contains("already")
    );
}

#[test]
fn a_member_who_is_put_out_gets_its_deposit_back_and_the_last_one_gets_the_bank() {
    let (mut world, ada, bob) = miners();
    guild_request::Action::Kick("bob".into()).call(&mut world, ada, 0);
    world.run_ticks(2);
    world.call(bob, Deposit { credits: 7 });
    world.call(bob, Withdraw { credits: 30 });
    world.run_for(SECOND);
    assert_eq!(world.rpcs::<Deposited>(bob), [Deposited { credits: 0 }]);
    assert_eq!(world.rpcs::<Withdrew>(bob), [Withdrew { credits: 0 }]);
    assert_eq!(world.view(bob).count::<GuildBank>(), 0);
    assert!(
        world
            .refused(bob, Withdraw { credits: 1 })
            .contains("no guild")
    );

    world.grant_request(ada, guild_request::Action::Leave(true));
    assert_eq!(
        [ada, bob].map(|it| world.own::<Wallet>(it).credits),
        [100, 100]
    );
    assert_eq!(world.loaded_actors(), []);
}

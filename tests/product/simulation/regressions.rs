//! Bugs that seeds have found, each cut down to a script.

use evershard::CharacterId;

use super::*;

#[test]
fn a_login_that_asks_a_world_twice_does_not_displace_itself() {
    script(async |cluster| {
        let first = join(cluster, "ada").await;
        let space = cluster.space_of(first.world()).unwrap();
        for dbmgr in 0..2 {
            cluster.inject(Fault::OneWayPartition(space, Machine::Dbmgr(dbmgr)));
        }
        let leave_while_the_claim_waits = async {
            sleep(2 * SECOND).await;
            let heal = async {
                // Until the gateway has given up on its first request, and made another.
                sleep(12 * SECOND).await;
                cluster.heal();
            };
            let _ = tokio::join!(first.log_out(), heal);
        };
        let (second, ()) = tokio::join!(cluster.join("ada"), leave_while_the_claim_waits);
        second.unwrap().log_out().await.unwrap();
    });
}

#[test]
fn a_player_who_is_kicked_as_their_space_dies_is_not_told_of_another_login() {
    script(async |cluster| {
        let ada = join(cluster, "ada").await;
        let (world, character) = ada.view(|view| (view.world(), view.my_id()));
        cluster.inject(Fault::Crash(cluster.space_of(world).unwrap()));
        // It ends her login in the store, and the world loads again with her in it.
        cluster.inject(Fault::Kick(CharacterId(character.0)));
        assert_eq!(ada.closed().await.reason, CloseReason::LoginEnded);
    });
}

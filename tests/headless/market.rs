//! The sample game's market.

use evershard::{prelude::*, testing::Player};

use crate::{
    game::{
        protos::{market_news::Kind, *},
        ships,
    },
    setup::*,
};

fn lot(count: u64, least_bid: u64, seconds: u32) -> SellLot {
    let good = "ore".into();
    SellLot {
        good,
        count,
        least_bid,
        seconds,
    }
}

fn bid(credits: u64) -> Bid {
    Bid { lot: 1, credits }
}

/// Ada has 8 ore and 60 credits.
fn traders() -> (TestWorld, Player, Player) {
    let (mut world, ada, bob) = ships().test_world().with_ada_and_bob();
    let good = "ore".into();
    act(&mut world, ada, Buy { good, count: 8 });
    (world, ada, bob)
}

/// Returns what the market has told the player since.
fn act(world: &mut TestWorld, player: Player, call: impl evershard::prost::Name) -> Vec<Kind> {
    world.clear_history();
    world.call(player, call);
    world.run_ticks(12);
    news(world, player)
}

fn news(world: &TestWorld, player: Player) -> Vec<Kind> {
    world.rpcs(player).iter().map(MarketNews::kind).collect()
}

/// Credits and ore.
fn owned(world: &TestWorld, player: Player) -> (u64, u64) {
    let ore = world.get::<Cargo>(player).unwrap().goods.get("ore");
    (
        world.get::<Wallet>(player).unwrap().credits,
        *ore.unwrap_or(&0),
    )
}

#[test]
fn the_highest_bid_wins_and_the_others_get_their_credits_back() {
    let (mut world, ada, bob) = traders();
    let cleo = world.join("cleo");
    act(&mut world, bob, BrowseMarket { browsing: true });
    assert_eq!(act(&mut world, ada, lot(3, 10, 600)), [Kind::Listed]);
    for (player, credits, expected) in [
        (bob, 9, &[Kind::BidRefused][..]),
        (ada, 10, &[Kind::BidRefused]),
        (bob, 10, &[Kind::Leading]),
        (bob, 11, &[Kind::Raised, Kind::Leading]),
        (cleo, 11, &[Kind::BidRefused]),
        (cleo, 30, &[Kind::Leading]),
    ] {
        assert_eq!(act(&mut world, player, bid(credits)), expected, "{credits}");
    }
    assert_eq!(news(&world, bob), [Kind::Outbid]);
    let board = |world: &TestWorld| world.view(bob).me().unwrap().get::<MarketBoard>();
    assert_eq!(board(&world).unwrap().lots[&1].bid, 30);
    act(&mut world, bob, BrowseMarket { browsing: false });
    assert_eq!(board(&world), None);

    world.log_out(cleo);
    world.run_for(SECOND * 11);
    assert_eq!(world.loaded_actors(), []);
    world.advance_clock(SECOND * 600);
    assert_eq!(act(&mut world, bob, bid(99)), [Kind::BidRefused]);
    let cleo = world.join("cleo");
    world.run_for(SECOND * 2);
    assert_eq!(
        [ada, bob, cleo].map(|it| owned(&world, it)),
        [(90, 5), (100, 0), (70, 3)]
    );
}

#[test]
fn a_lot_that_is_refused_or_unsold_stays_its_sellers() {
    let (mut world, ada, _) = traders();
    for (call, why) in [
        (lot(9, 1, 60), "and have 8"),
        (lot(0, 1, 60), "1 or more"),
        (lot(1, 0, 60), "1 credit or more"),
        (lot(1, 1, u32::MAX), "to a day"),
    ] {
        assert!(world.refused(ada, call).contains(why), "{why}");
    }
    assert!(world.refused(ada, bid(61)).contains("and have 60"));
    world.run_for(SECOND);
    let told = [(); 6].map(|()| act(&mut world, ada, lot(1, 1, 60))[0]);
    assert_eq!(told[4..], [Kind::Listed, Kind::LotRefused]);
    assert_eq!(owned(&world, ada), (60, 3));
    world.advance_clock(SECOND * 60);
    world.run_ticks(12);
    assert_eq!(owned(&world, ada), (60, 8));
}

#[test]
fn proceeds_wait_for_room_in_the_mailbox_and_in_the_wallet() {
    let (mut world, ada, bob) = traders();
    act(&mut world, ada, lot(1, 1, 60));
    act(&mut world, bob, bid(7));
    world.insert(ada, Wallet { credits: u64::MAX });
    world.log_out(ada);
    (0..1000).for_each(|_| world.grant(ada, Payment::default()));
    world.advance_clock(SECOND * 60);
    world.run_for(SECOND);
    assert_eq!(world.mailbox::<MarketNews>(ada), []);
    let ada = world.join("ada");
    world.run_until(|world| world.mailbox::<Payment>(ada).is_empty());
    world.advance_clock(SECOND * 60);
    world.run_for(SECOND * 2);
    assert_eq!(world.mailbox::<MarketNews>(ada).len(), 1);
    world.insert(ada, Wallet { credits: 0 });
    world.run_for(SECOND * 12);
    assert_eq!(owned(&world, ada), (7, 7));
}

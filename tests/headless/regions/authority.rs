//! A client's own controller notices no border.

use evershard::{
    authority::{AuthorityPlugin, Controller, Delegation},
    client::authority::{self, AuthorityTerm},
};

use super::*;

/// A tick of running.
const STRIDE: f32 = 0.3;

/// Ada's client has her, in the west. `allows` is the game's check, given where she is.
fn controlling(allows: fn(Point) -> bool) -> (TestWorld, Player) {
    let hand_over = move |new: Query<(Entity, &Position), (With<Online>, Without<Delegation>)>,
                          mut commands: Commands| {
        for (player, _) in new.iter().filter(|it| it.1.z == WEST.z) {
            let delegation = Delegation::new().controller(Controller::default());
            let checked = delegation.check_handover(move |it| {
                let at = it.entity.get::<Position>().unwrap().point();
                allows(at).then_some(()).ok_or("not here".into())
            });
            commands.entity(player).insert(checked.offered_to(player));
        }
    };
    let world = TestWorld::new().with(AuthorityPlugin);
    let mut world = bordered(world.with_spec(system("controllers", hand_over)));
    let ada = join_at(&mut world, "ada", WEST);
    world.call(ada, authority::offers(world.view(ada))[0].accept());
    world.run_until(|it| !authority::grants(it.view(ada)).is_empty());
    world.run_ticks(2);
    world.clear_history();
    (world, ada)
}

/// Runs east for five seconds, writing in the term that the client has now. Returns the last place.
fn run_east(world: &mut TestWorld, ada: Player) -> Point {
    let (grant, mut at) = (authority::grants(world.view(ada)).remove(0), WEST);
    for _ in 0..100 {
        at.x += STRIDE;
        world.call(ada, grant.update().position(at.x, at.y, at.z).into_write());
        world.run_ticks(1);
    }
    world.run_ticks(2);
    at
}

#[test]
fn a_grant_goes_on_in_the_same_term_with_no_correction() {
    let (mut world, ada) = controlling(|_| true);
    let end = run_east(&mut world, ada);
    assert_eq!(region_of(&world, ada), Region::at(100, EAST));
    assert_eq!(position(&world, ada), end);
    assert_eq!(world.rpcs::<AuthorityTerm>(ada), []);
    assert_seamless(&world, ada);
}

#[test]
fn the_game_can_refuse_it_in_the_next_region() {
    let (mut world, ada) = controlling(|at| at.x < 0.0);
    run_east(&mut world, ada);
    assert_eq!(region_of(&world, ada), Region::at(100, EAST));
    assert!(position(&world, ada).x < 11.0);
    assert!(authority::grants(world.view(ada)).is_empty());
}

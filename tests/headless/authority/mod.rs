//! Delegated authority.

mod controller;
mod handovers;
mod property;
mod saving;
mod writes;

use evershard::{
    authority::{AuthorityChanged, AuthorityPlugin, Change, Delegation, Primary},
    client::{
        CallOutcome,
        authority::{self, AuthorityTerm, Grant, Offer},
    },
    prelude::*,
    testing::Player,
};

use crate::{
    protos::{Crate, Gauge, Score},
    setup::*,
};

/// A delegated crate and three players. Ada is nearest to it, and Eve furthest.
struct Fixture {
    world: TestWorld,
    players: [Player; 3],
    thing: Entity,
}

fn world() -> TestWorld {
    let things = plugin("things", |app| {
        app.add_message::<AuthorityChanged>()
            .replicate::<Crate>(Audience::InRange)
            .replicate::<Gauge>(Audience::InRange)
            .replicate::<Score>(Audience::InRange)
            .persist::<Score>("score");
    });
    (TestWorld::new().with(AuthorityPlugin).with_spec(things))
        .with_spec(listening_for::<AuthorityChanged>("changes"))
}

/// Of the position, and of a size up to 100.
fn delegation() -> Delegation {
    Delegation::new()
        .component::<Position>(|_| Ok(()))
        .component::<Crate>(|write| match write.new.size {
            ..=100 => Ok(()),
            _ => Err("too large".into()),
        })
}

/// A fixture in which Ada has been granted the crate.
fn held_by_ada(delegation: Delegation) -> (Fixture, Player, Grant) {
    let mut fixture = Fixture::new(delegation);
    let ada = fixture.players[0];
    let grant = fixture.hand_to(ada);
    (fixture, ada, grant)
}

impl Fixture {
    fn new(delegation: Delegation) -> Self {
        let mut world = world();
        let players = ["ada", "bob", "eve"].map(|name| world.join(name));
        for (player, x) in players.into_iter().zip([1.0, 2.0, 3.0]) {
            world.insert(player, Position::new(x, 0.0));
        }
        let thing = world.spawn((Crate::default(), Position::default(), delegation));
        world.run_ticks(5);
        Self {
            world,
            players,
            thing,
        }
    }

    fn delegation(&mut self) -> Mut<'_, Delegation> {
        self.world.world_mut().get_mut(self.thing).unwrap()
    }

    fn thing(&mut self) -> EntityWorldMut<'_> {
        self.world.entity_mut(self.thing)
    }

    fn offer_to(&mut self, player: Player) {
        let character = self.world.entity(player);
        self.delegation().offer_to(character);
        self.world.run_ticks(2);
    }

    #[track_caller]
    fn offer(&mut self, player: Player) -> Offer {
        let offers = |world: &TestWorld| authority::offers(world.view(player));
        self.world.run_until(|world| !offers(world).is_empty());
        offers(&self.world).remove(0)
    }

    #[track_caller]
    fn accept(&mut self, player: Player) -> Grant {
        let offer = self.offer(player);
        assert_eq!(self.call(player, offer.accept()), Ok(()));
        self.grant(player).unwrap()
    }

    #[track_caller]
    fn hand_to(&mut self, player: Player) -> Grant {
        self.offer_to(player);
        self.accept(player)
    }

    fn grant(&self, player: Player) -> Option<Grant> {
        authority::grants(self.world.view(player)).pop()
    }

    #[track_caller]
    fn call(&mut self, player: Player, message: impl prost::Name) -> Result<(), String> {
        let call = self.world.call(player, message);
        (self.world).run_until(|world| world.outcome(player, call).is_some());
        match self.world.outcome(player, call).unwrap() {
            CallOutcome::Applied => Ok(()),
            CallOutcome::Refused(why) => Err(why.clone()),
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn request(&mut self, player: Player) -> Result<(), String> {
        let id = self.world.id_of(self.thing).unwrap();
        self.call(player, authority::request(id.into()))
    }

    fn write(&mut self, player: Player, update: authority::Update) {
        self.world.call(player, update.into_write());
        self.world.run_ticks(2);
    }

    /// Whether the server takes a write of this size.
    fn resizes(&mut self, player: Player, grant: &Grant, size: u32) -> bool {
        self.write(player, grant.update().set(&Crate { size }));
        self.get::<Crate>().size == size
    }

    fn get<C: Component>(&self) -> &C {
        self.world.world().get(self.thing).unwrap()
    }

    fn primary(&self) -> Option<Player> {
        let character = self.world.world().get::<Primary>(self.thing)?.character();
        let is_it = |&player: &Player| self.world.find(player) == Some(character);
        Some(self.players.into_iter().find(is_it).expect("it is here"))
    }

    fn changes(&mut self) -> Vec<Change> {
        self.world.run_ticks(1);
        let all = heard::<AuthorityChanged>(&self.world).iter();
        all.map(|changed| changed.change.clone()).collect()
    }

    fn corrections(&self, player: Player) -> Vec<String> {
        let terms = self.world.rpcs::<AuthorityTerm>(player).into_iter();
        terms.filter_map(|term| term.correction).collect()
    }
}

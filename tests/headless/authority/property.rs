//! Handovers at random, over terrible links, between clients that also replay their old terms.
//!
//! Each write says who made it, in which term and in which order, so the value on the server tells
//! whose write was taken.

use std::collections::BTreeMap;

use evershard::{
    client::{Impairment, Random},
    testing::PlayerStatus,
};

use super::*;

const THINGS: usize = 3;

#[derive(Clone, Copy)]
struct Written {
    by: Player,
    term: u32,
}

struct RandomRun {
    world: TestWorld,
    random: Random,
    players: Vec<Player>,
    /// Every grant that each client has ever seen.
    seen: BTreeMap<Player, Vec<Grant>>,
    /// By the points that they wrote, less one.
    writes: Vec<Written>,
    things: BTreeMap<StableId, Watched>,
    taken: usize,
    handovers: usize,
}

/// One entity, as of the last tick.
#[derive(Default)]
struct Watched {
    points: u64,
    primary: Option<Entity>,
    /// Of the writes that were taken, the latest last. It outlasts a reload.
    terms: Vec<u32>,
}

/// Delegates every score again after a reload.
fn delegate(new: Query<Entity, (With<Score>, Without<Delegation>)>, mut commands: Commands) {
    for entity in &new {
        let delegation = Delegation::new()
            .saved_component::<Score>(|write| match write.new.points % 97 {
                0 => Err("unlucky".into()),
                _ => Ok(()),
            })
            .on_request()
            .or_nearest()
            .timeout(SECOND);
        commands.entity(entity).insert(delegation);
    }
}

impl RandomRun {
    fn new(seed: u64) -> Self {
        let delegating = system("delegating", delegate);
        let mut world = world().with_spec(delegating).seed(seed);
        let players = world.join_many(4);
        for _ in 0..THINGS {
            world.spawn((Score::default(), Position::default()));
        }
        world.save();
        for &player in &players {
            world.set_link(player, terrible(), terrible());
        }
        Self {
            world,
            random: Random::from_seed(seed),
            players,
            seen: BTreeMap::new(),
            writes: Vec::new(),
            things: BTreeMap::new(),
            taken: 0,
            handovers: 0,
        }
    }

    fn pick<T: Clone>(&self, among: &[T]) -> T {
        among[self.random.below(among.len() as u64) as usize].clone()
    }

    fn is_connected(&self, player: Player) -> bool {
        *self.world.status(player) == PlayerStatus::Connected
    }

    fn act_at_random(&mut self) {
        let (player, (thing, _)) = (
            self.pick(&self.players),
            self.pick(&self.world.all::<Score>()),
        );
        let (character, id) = (self.world.entity(player), self.world.id_of(thing).unwrap());
        let (dice, is_connected) = (self.random.below(400), self.is_connected(player));
        let delegation = self.world.world_mut().get_mut::<Delegation>(thing);
        match (dice, delegation) {
            (0..20, Some(mut delegation)) => delegation.offer_to(character),
            (20..23, Some(mut delegation)) => delegation.reclaim(),
            (23..25, _) => _ = self.world.entity_mut(thing).remove::<Delegation>(),
            (25..45, _) if is_connected => {
                _ = self.world.call(player, authority::request(id.into()))
            }
            (45..49, _) if is_connected => self.world.disconnect(player),
            // These run several ticks, so the writes in between go unchecked.
            (49..70, _) if !is_connected || dice == 49 => {
                self.unwatched(|world| world.resume(player).unwrap())
            }
            (70, _) => self.unwatched(TestWorld::crash),
            (71, _) => self.unwatched(|world| {
                world.remove_plugin("authority").unwrap();
                world.add_plugin("authority").unwrap();
            }),
            _ => {}
        }
    }

    fn unwatched(&mut self, act: impl FnOnce(&mut TestWorld)) {
        act(&mut self.world);
        for (entity, score) in self.world.all::<Score>() {
            let primary = self.world.world().get(entity).map(Primary::character);
            let id = self.world.id_of(entity).unwrap();
            let watched = self.things.entry(id).or_default();
            (watched.points, watched.primary) = (score.points, primary);
        }
    }

    fn play(&mut self, player: Player, misbehaves: bool) {
        let view = self.world.view(player);
        let mut names = view.schema().callable_names();
        let is_running = names.any(|name| name.ends_with("WriteDelegated"));
        drop(names);
        if !is_running || !self.is_connected(player) {
            return;
        }
        let (offers, mut grants) = (authority::offers(view), authority::grants(view));
        for offer in offers {
            match self.random.below(8) {
                0 if misbehaves => self.world.call(player, offer.decline()),
                1 | 2 => self.world.call(player, offer.accept()),
                _ => continue,
            };
        }
        let seen = self.seen.entry(player).or_default();
        for grant in &grants {
            seen.extend((!seen.contains(grant)).then(|| grant.clone()));
        }
        if misbehaves && !seen.is_empty() {
            grants.push(self.pick(&self.seen[&player]));
        }
        for grant in grants {
            let (by, term) = (player, grant.term);
            self.writes.push(Written { by, term });
            let points = self.writes.len() as u64;
            let update = grant.update().set(&Score { points });
            if misbehaves && self.random.below(100) == 0 {
                self.world.call(player, grant.update().into_release());
            }
            self.world.call(player, update.into_write());
        }
    }

    fn tick(&mut self, misbehaves: bool, seed: u64) {
        (self.players.clone().into_iter()).for_each(|player| self.play(player, misbehaves));
        let told = heard::<AuthorityChanged>(&self.world).len();
        self.world.run_ticks(1);
        let changes = &heard::<AuthorityChanged>(&self.world)[told..];
        self.handovers += (changes.iter().filter(|it| it.change == Change::Granted)).count();
        for (entity, Score { points }) in self.world.all::<Score>() {
            let id = self.world.id_of(entity).unwrap();
            let watched = self.things.entry(id).or_default();
            if points != watched.points {
                let Written { by, term } = self.writes[points as usize - 1];
                assert_eq!(self.world.find(by), watched.primary, "seed {seed}");
                assert_ne!(points % 97, 0, "seed {seed}: a refused write");
                if watched.terms.last() == Some(&term) {
                    assert!(points > watched.points, "seed {seed}: out of order");
                } else {
                    assert!(!watched.terms.contains(&term), "seed {seed}: an old term");
                    watched.terms.push(term);
                }
                self.taken += 1;
            }
            watched.points = points;
            watched.primary = self.world.world().get(entity).map(Primary::character);
            let is_online = |character| self.world.world().get::<Online>(character).is_some();
            assert!(watched.primary.is_none_or(is_online), "seed {seed}");
        }
    }

    /// With good links again, the one client that thinks itself a primary is it.
    fn settle(&mut self, seed: u64) {
        for player in self.players.clone() {
            (self.world).set_link(player, Impairment::default(), Impairment::default());
            if !self.is_connected(player) {
                self.unwatched(|world| world.resume(player).unwrap());
            }
        }
        (0..200).for_each(|_| self.tick(false, seed));
        for (&id, watched) in &self.things {
            let holders = self.players.iter().filter(|&&player| {
                let grants = authority::grants(self.world.view(player));
                grants.iter().any(|grant| grant.entity == id.into())
            });
            let holders: Vec<_> = holders.map(|&player| self.world.entity(player)).collect();
            assert_eq!(holders, watched.primary.as_slice(), "seed {seed}");
        }
    }
}

#[test]
fn only_the_one_primary_ever_writes_and_in_order() {
    let seeds = std::env::var("EVERSHARD_SEEDS").map_or(10, |seeds| seeds.parse().unwrap());
    let (mut taken, mut handovers) = (0, 0);
    for seed in 0..seeds {
        let mut run = RandomRun::new(seed);
        for _ in 0..500 {
            run.act_at_random();
            run.tick(true, seed);
        }
        (taken, handovers) = (taken + run.taken as u64, handovers + run.handovers as u64);
        run.settle(seed);
    }
    let is_thorough = taken > 50 * seeds && handovers > 10 * seeds;
    assert!(is_thorough, "{taken} writes and {handovers} handovers");
}

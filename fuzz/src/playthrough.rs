//! What a correct client does in the [`Harness`]. Its traffic is the seeds of several targets.

use bytes::Bytes;
use evershard_plugins::lockstep::Lockstep;
use evershard_protocol::{
    lockstep::{Follower, Inbox},
    proto::{
        authority,
        authority::{
            AcceptAuthority, Authorities, ReleaseAuthority, RequestAuthority, Update, Value,
            WriteDelegated,
        },
        builtin::{Enter, MoveTo, Steer, Stop, WalkPath},
    },
};
use prost::{Message, Name};

use crate::harness::{Checksum, Client, GAMES, Harness};

/// An RPC's full name and its bytes.
pub type Call = (String, Bytes);

pub struct Playthrough {
    /// An index of [`GAMES`].
    pub game: u8,
    pub harness: Harness,
    /// The first client's, for each tick.
    pub calls: Vec<Vec<Call>>,
}

/// Each feature, in each game.
pub fn all() -> Vec<Playthrough> {
    let features = [walk, hold_the_ball, play_a_match];
    let in_game = |game| {
        features.map(|feature| {
            let harness = Harness::new(&GAMES[usize::from(game)]);
            let mut play = Playthrough {
                game,
                harness,
                calls: Vec::new(),
            };
            feature(&mut play);
            play
        })
    };
    (0..GAMES.len() as u8).flat_map(in_game).collect()
}

impl Playthrough {
    pub fn client(&self) -> &Client {
        &self.harness.clients[0]
    }

    fn tick(&mut self, calls: Vec<Call>) {
        for (name, payload) in &calls {
            self.harness.clients[0]
                .viewer
                .call(name, payload.clone(), 1)
                .unwrap();
        }
        self.calls.push(calls);
        self.harness.tick();
    }

    fn call<M: Name>(&mut self, message: M) {
        self.tick(vec![(M::full_name(), message.encode_to_vec().into())]);
    }

    fn grant(&self) -> authority::Grant {
        let me = self.client().viewer.view().unwrap().me().unwrap();
        me.get::<Authorities>().unwrap().grants.remove(0)
    }
}

fn walk(play: &mut Playthrough) {
    play.call(Steer { dx: -1.0, dz: 0.1 });
    play.call(Stop {});
    let waypoints = vec![MoveTo { x: 2.5, z: 1.5 }, MoveTo { x: 5.5, z: 1.25 }];
    play.call(WalkPath { waypoints });
    play.call(MoveTo { x: 0.5, z: 1.5 });
    play.call(Enter::map("harbor"));
}

fn hold_the_ball(play: &mut Playthrough) {
    let update = |grant: authority::Grant| {
        let position = authority::Position {
            x: 1.0,
            y: 2.0,
            z: 3.0,
        };
        let values = [
            ("Position", position.encode_to_vec()),
            ("Facing", authority::Facing { yaw: 1.0 }.encode_to_vec()),
        ];
        let values = values.map(|(name, data)| Value {
            component: name.into(),
            data: data.into(),
        });
        Update {
            entity: grant.entity,
            term: grant.term,
            values: values.into(),
        }
    };
    let authority::Grant { entity, term, .. } = play.grant();
    play.call(AcceptAuthority { entity, term });
    play.call(WriteDelegated {
        updates: vec![update(play.grant())],
    });
    play.call(RequestAuthority { entity });
    assert!(!play.grant().offered);
    play.call(ReleaseAuthority {
        last: Some(update(play.grant())),
    });
}

fn play_a_match(play: &mut Playthrough) {
    let (mut inbox, mut follower) = (Inbox::default(), Follower::<Checksum>::default());
    inbox.set_open(true);
    let mut read = play.client().events.len();
    for tick in 0..14 {
        play.client().events[read..]
            .iter()
            .for_each(|event| _ = inbox.offer(event));
        read = play.client().events.len();
        follower.read(&mut inbox);
        while follower.step().is_some() {}
        if follower.seat().is_some() {
            follower.submit(&[tick]).unwrap();
        }
        play.tick(std::iter::from_fn(|| follower.poll_call()).collect());
    }
    let snapshot = play.harness.world.world().resource::<Lockstep>().snapshot();
    assert_eq!(snapshot.map(|(frame, _)| frame), Some(10));
}

//! Parties, guilds, friends and the matchmaker.

mod bank;
mod borders;
mod friends;
mod guilds;
mod matchmaker;
mod parties;

use evershard::{prelude::*, social::*, testing::Player};

use crate::setup::*;

/// `harbor` and `belt` are public, and `wreck` is a dungeon for five.
fn world() -> TestWorld {
    let assets = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/assets");
    let world = TestWorld::new().on_assets(assets, "harbor");
    world.follow_teleports().allow_enter(|_, _| Ok(()))
}

trait AsRequest {
    fn call(self, world: &mut TestWorld, player: Player, id: u32);
}

macro_rules! actions {
    ($($action:ty => $request:ident),*) => {$(
        impl AsRequest for $action {
            fn call(self, world: &mut TestWorld, player: Player, id: u32) {
                world.call(player, $request { id, action: Some(self) });
            }
        }
    )*};
}
actions!(
    party_request::Action => PartyRequest,
    guild_request::Action => GuildRequest,
    friend_request::Action => FriendRequest,
    queue_request::Action => QueueRequest
);

trait SocialWorld {
    /// Makes a request, and ticks until it is answered and others have heard of it.
    fn ask(&mut self, player: Player, action: impl AsRequest) -> SocialAnswer;
    fn grant_request(&mut self, player: Player, action: impl AsRequest);
    fn refuse_request(&mut self, player: Player, action: impl AsRequest, why: &str);
    /// What the player's client has of one of its own components.
    fn own<C: prost::Name + Default>(&self, player: Player) -> C;
    fn lines(&self, player: Player) -> Vec<String>;
    fn form_party(&mut self, leader: (Player, &str), members: &[(Player, &str)]);
}

impl SocialWorld for TestWorld {
    #[track_caller]
    fn ask(&mut self, player: Player, action: impl AsRequest) -> SocialAnswer {
        let id = 1 + self.rpcs::<SocialAnswer>(player).len() as u32;
        let answer = |world: &Self| {
            world
                .rpcs::<SocialAnswer>(player)
                .into_iter()
                .find(|it| it.id == id)
        };
        action.call(self, player, id);
        self.run_until(|world| answer(world).is_some());
        self.run_for(SECOND / 2);
        answer(self).unwrap()
    }

    #[track_caller]
    fn grant_request(&mut self, player: Player, action: impl AsRequest) {
        assert_eq!(self.ask(player, action).error, "");
    }

    #[track_caller]
    fn refuse_request(&mut self, player: Player, action: impl AsRequest, why: &str) {
        let error = self.ask(player, action).error;
        assert!(error.contains(why), "{error:?} does not say {why:?}");
    }

    fn own<C: prost::Name + Default>(&self, player: Player) -> C {
        self.view(player)
            .me()
            .and_then(|it| it.get())
            .unwrap_or_default()
    }

    fn lines(&self, player: Player) -> Vec<String> {
        let lines = self.rpcs::<ChatLine>(player).into_iter();
        lines
            .map(|it| format!("{:?} {}: {}", it.scope(), it.name, it.text))
            .collect()
    }

    #[track_caller]
    fn form_party(&mut self, (leader, inviter): (Player, &str), members: &[(Player, &str)]) {
        for &(member, name) in members {
            self.grant_request(leader, party_request::Action::Invite(name.into()));
            self.grant_request(member, party_request::Action::Accept(inviter.into()));
        }
    }
}

fn names(contacts: &[Contact]) -> Vec<&str> {
    contacts.iter().map(|it| it.name.as_str()).collect()
}

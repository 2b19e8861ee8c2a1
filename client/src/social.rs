//! Parties, guilds, friends and the matchmaker, in a game that runs their plugins.
//!
//! ```no_run
//! use evershard_client::{Client, RequestError, social::ChatLine};
//!
//! async fn greet(client: &Client) -> Result<(), RequestError> {
//!     for friend in client.friends().status().friends.iter().filter(|it| it.online) {
//!         client.party().invite(&friend.name).await?;
//!     }
//!     client.party().say("Hello").await?;
//!     println!("{:?}", client.next_rpc::<ChatLine>().await);
//!     Ok(())
//! }
//! ```
//!
//! A request returns once its effect is saved, or with the reason why it has none. A status follows
//! a moment later, and is empty for a moment in each new world. The messages are ordinary calls, so a
//! test world's players can make them too.

use std::{sync::atomic::Ordering, time::Duration};

pub use evershard_protocol::proto::social::*;
use prost::Name;
use tokio::time::timeout;

use self::{
    friend_request::Action as FriendAction, guild_request::Action as GuildAction,
    party_request::Action as PartyAction, queue_request::Action as QueueAction,
};
use crate::{CallOutcome, Client, Event, RequestError};

/// An answer is lost if its world is reloaded, or the connection resumes, at the wrong moment.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

type Done = Result<(), RequestError>;

impl Client {
    /// The character's party.
    pub fn party(&self) -> Party<'_> {
        Party(self)
    }

    /// The character's guild.
    pub fn guild(&self) -> Guild<'_> {
        Guild(self)
    }

    /// The character's friends and blocks.
    pub fn friends(&self) -> Friends<'_> {
        Friends(self)
    }

    /// The matchmaker.
    pub fn matchmaker(&self) -> Matchmaker<'_> {
        Matchmaker(self)
    }

    fn own<C: Name + Default>(&self) -> C {
        self.view(|view| view.me()?.get()).unwrap_or_default()
    }

    async fn ask<R: Name>(
        &self,
        request: impl FnOnce(u32) -> R,
    ) -> Result<SocialAnswer, RequestError> {
        let id = self.next_request.fetch_add(1, Ordering::Relaxed).max(1);
        let call = self.call(&request(id))?;
        let answer = async {
            if let CallOutcome::Refused(why) = self.outcome(call).await.ok()? {
                return Some(Err(why));
            }
            let is_it = |event: &Event| event.rpc().filter(|it: &SocialAnswer| it.id == id);
            let answer = self.take_event(is_it).await.ok()?;
            Some(match answer.error.is_empty() {
                true => Ok(answer),
                false => Err(answer.error),
            })
        };
        let answer = timeout(ANSWER_TIMEOUT, answer).await.ok().flatten();
        (answer.ok_or(RequestError::Unknown)?).map_err(RequestError::Refused)
    }
}

/// From [`Client::party`].
#[derive(Clone, Copy, Debug)]
pub struct Party<'a>(&'a Client);

impl Party<'_> {
    /// Its members, and the character's open invitations.
    pub fn status(self) -> PartyStatus {
        self.0.own()
    }

    /// Invites a character. If the caller is in no party, this founds one.
    pub async fn invite(self, name: &str) -> Done {
        self.ask(PartyAction::Invite(name.into())).await
    }

    /// Joins the party that this character has invited the caller to.
    pub async fn accept(self, inviter: &str) -> Done {
        self.ask(PartyAction::Accept(inviter.into())).await
    }

    /// Drops this character's invitation.
    pub async fn decline(self, inviter: &str) -> Done {
        self.ask(PartyAction::Decline(inviter.into())).await
    }

    /// Leaves the party.
    pub async fn leave(self) -> Done {
        self.ask(PartyAction::Leave(true)).await
    }

    /// Puts a member out.
    pub async fn kick(self, name: &str) -> Done {
        self.ask(PartyAction::Kick(name.into())).await
    }

    /// Makes a member the leader.
    pub async fn promote(self, name: &str) -> Done {
        self.ask(PartyAction::Promote(name.into())).await
    }

    /// Sends a [`ChatLine`] to the members who are online.
    pub async fn say(self, text: &str) -> Done {
        self.ask(PartyAction::Say(text.into())).await
    }

    async fn ask(self, action: PartyAction) -> Done {
        let action = Some(action);
        self.0.ask(|id| PartyRequest { id, action }).await.map(drop)
    }
}

/// From [`Client::guild`].
#[derive(Clone, Copy, Debug)]
pub struct Guild<'a>(&'a Client);

impl Guild<'_> {
    /// Its name, and the character's rank and open invitations.
    pub fn status(self) -> GuildStatus {
        self.0.own()
    }

    /// Its members as they are now.
    pub async fn roster(self) -> Result<GuildRoster, RequestError> {
        let action = Some(GuildAction::ShowRoster(true));
        let answer = self.0.ask(|id| GuildRequest { id, action }).await?;
        answer.roster.ok_or(RequestError::NoReply)
    }

    /// Founds a guild. Anyone may join an `open` one.
    pub async fn create(self, name: &str, open: bool) -> Done {
        let name = name.into();
        self.ask(GuildAction::Create(FoundGuild { name, open }))
            .await
    }

    /// Joins a guild that is open, or has invited the caller.
    pub async fn join(self, guild: &str) -> Done {
        self.ask(GuildAction::Join(guild.into())).await
    }

    /// Drops a guild's invitation.
    pub async fn decline(self, guild: &str) -> Done {
        self.ask(GuildAction::Decline(guild.into())).await
    }

    /// Invites a character.
    pub async fn invite(self, name: &str) -> Done {
        self.ask(GuildAction::Invite(name.into())).await
    }

    /// Leaves the guild.
    pub async fn leave(self) -> Done {
        self.ask(GuildAction::Leave(true)).await
    }

    /// Puts a member of a lower rank out.
    pub async fn kick(self, name: &str) -> Done {
        self.ask(GuildAction::Kick(name.into())).await
    }

    /// Gives a member another rank. The first one hands the guild over.
    pub async fn set_rank(self, member: &str, rank: &str) -> Done {
        let (member, rank) = (member.into(), rank.into());
        self.ask(GuildAction::SetRank(SetRank { member, rank }))
            .await
    }

    /// Says whether anyone may join without an invitation.
    pub async fn set_open(self, open: bool) -> Done {
        self.ask(GuildAction::SetOpen(open)).await
    }

    /// Sends a [`ChatLine`] to the members who are online.
    pub async fn say(self, text: &str) -> Done {
        self.ask(GuildAction::Say(text.into())).await
    }

    async fn ask(self, action: GuildAction) -> Done {
        let action = Some(action);
        self.0.ask(|id| GuildRequest { id, action }).await.map(drop)
    }
}

/// From [`Client::friends`].
#[derive(Clone, Copy, Debug)]
pub struct Friends<'a>(&'a Client);

impl Friends<'_> {
    /// The friends and where they are, the open requests, and the blocks.
    pub fn status(self) -> FriendsStatus {
        self.0.own()
    }

    /// Asks a character to be a friend, or accepts its request.
    pub async fn add(self, name: &str) -> Done {
        self.ask(FriendAction::Add(name.into())).await
    }

    /// Ends a friendship, or declines or withdraws a request.
    pub async fn remove(self, name: &str) -> Done {
        self.ask(FriendAction::Remove(name.into())).await
    }

    /// Ends a friendship, and stops a character's lines, invitations and requests.
    pub async fn block(self, name: &str) -> Done {
        self.ask(FriendAction::Block(name.into())).await
    }

    /// Lifts a block.
    pub async fn unblock(self, name: &str) -> Done {
        self.ask(FriendAction::Unblock(name.into())).await
    }

    /// Sends a [`ChatLine`] to a character that is online, friend or not.
    pub async fn whisper(self, name: &str, text: &str) -> Done {
        let (name, text) = (name.into(), text.into());
        self.ask(FriendAction::Whisper(WhisperTo { name, text }))
            .await
    }

    async fn ask(self, action: FriendAction) -> Done {
        let action = Some(action);
        self.0
            .ask(|id| FriendRequest { id, action })
            .await
            .map(drop)
    }
}

/// From [`Client::matchmaker`].
#[derive(Clone, Copy, Debug)]
pub struct Matchmaker<'a>(&'a Client);

impl Matchmaker<'_> {
    /// How things stand with the character's ticket.
    pub fn status(self) -> QueueStatus {
        self.0.own()
    }

    /// Enters a queue, with the character's party if it leads one. Only tickets with the same
    /// properties are matched. The server takes the players to their match.
    pub async fn enter(self, queue: &str, properties: &[(&str, &str)]) -> Done {
        let properties = properties
            .iter()
            .map(|&(key, value)| (key.into(), value.into()));
        let (queue, properties) = (queue.into(), properties.collect());
        self.ask(QueueAction::Enter(EnterQueue { queue, properties }))
            .await
    }

    /// Gives the ticket up, for the whole party.
    pub async fn cancel(self) -> Done {
        self.ask(QueueAction::Cancel(true)).await
    }

    async fn ask(self, action: QueueAction) -> Done {
        let action = Some(action);
        self.0.ask(|id| QueueRequest { id, action }).await.map(drop)
    }
}

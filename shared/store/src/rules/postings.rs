//! Where a posted letter goes: into its addressee's mailbox, or back into its sender's.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_protocol::{
    ids::{CharacterId, WorldId},
    names,
    proto::store::{Letter, Posting, letter::Returned, posting::To},
    services::{ACTOR_MAILBOX_LETTERS, MAILBOX_LETTERS},
};

use crate::{Result, Tables, records::*};

/// What became of a posting.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Posted {
    /// It is in a character's mailbox, and this world holds the character, if any does.
    ToCharacter(Option<WorldId>),
    ToActor(String),
    /// It could neither be delivered nor go back.
    Dropped,
}

/// The owner of a mailbox.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Party<'a> {
    Character(CharacterId),
    Actor(&'a str),
}

/// What the store has of the parties to some postings.
struct Parties {
    by_key: BTreeMap<String, CharacterId>,
    characters: ByCharacter<CharacterRecord>,
    character_mailboxes: ByCharacter<u32>,
    actor_mailboxes: BTreeMap<String, u32>,
}

/// Mailboxes are not locked, so worlds that race can take one a little past its limit.
pub async fn post(
    tx: &mut dyn Tables,
    postings: &[&Posting],
    now: Duration,
) -> Result<Vec<Posted>> {
    if postings.is_empty() {
        return Ok(Vec::new());
    }
    let mut parties = Parties::read(tx, postings).await?;
    let (mut to_characters, mut to_actors, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
    for posting in postings {
        let Some((reader, mut letter)) = parties.route(posting) else {
            outcomes.push(Posted::Dropped);
            continue;
        };
        letter.sent_at = now.as_millis() as u64;
        outcomes.push(match reader {
            Party::Character(id) => {
                *parties.character_mailboxes.entry(id).or_default() += 1;
                letter.recipient = id.0;
                to_characters.push(letter);
                Posted::ToCharacter(parties.characters[&id].place.holder)
            }
            Party::Actor(actor) => {
                *parties.actor_mailboxes.entry(actor.to_owned()).or_default() += 1;
                actor.clone_into(&mut letter.recipient_actor);
                to_actors.push(letter);
                Posted::ToActor(actor.to_owned())
            }
        });
    }
    tx.insert_letters(&to_characters).await?;
    tx.insert_actor_letters(&to_actors).await?;
    Ok(outcomes)
}

impl Parties {
    async fn read(tx: &mut dyn Tables, postings: &[&Posting]) -> Result<Self> {
        let (mut keys, mut ids, mut actors) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for posting in postings {
            match &posting.to {
                Some(To::Name(name)) => _ = keys.insert(names::key(name)),
                Some(To::Character(id)) => _ = ids.insert(CharacterId(*id)),
                Some(To::Actor(actor)) => {
                    actors.insert(actor.as_str());
                    ids.extend(CharacterId::from_field(posting.sender));
                }
                None => {}
            }
        }
        let by_key = tx.character_ids(&Vec::from_iter(keys)).await?;
        ids.extend(by_key.values());
        let character_mailboxes = tx.mailbox_sizes(&ids).await?;
        ids.extend((postings.iter()).filter_map(|it| CharacterId::from_field(it.sender)));
        Ok(Self {
            by_key,
            character_mailboxes,
            characters: tx.characters(CharacterFilter::Among(&ids)).await?,
            actor_mailboxes: tx.actor_mailbox_sizes(&actors).await?,
        })
    }

    /// Whose mailbox a posting goes to, and as what letter.
    fn route<'a>(&self, posting: &'a Posting) -> Option<(Party<'a>, Letter)> {
        let character = |id| (self.characters.contains_key(&id)).then_some(Party::Character(id));
        let sender = match posting.sender_actor.as_str() {
            "" => character(CharacterId(posting.sender)),
            actor => Some(Party::Actor(actor)),
        };
        let to = posting.to.as_ref().and_then(|to| match to {
            To::Character(id) => character(CharacterId(*id)),
            To::Name(name) => character(*self.by_key.get(&names::key(name))?),
            To::Actor(actor) => Some(Party::Actor(actor)),
        });
        let (reader, other, returned) = match (sender, to) {
            _ if posting.returned != i32::from(Returned::Not) => (to?, sender, posting.returned),
            (Some(from), Some(to)) if !self.has_room(posting, from, to) => {
                (from, Some(to), Returned::MailboxFull.into())
            }
            (_, Some(to)) => (to, sender, Returned::Not.into()),
            (_, None) => (sender?, None, Returned::NoSuchCharacter.into()),
        };
        let mut letter = Letter {
            returned,
            kind: posting.kind.clone(),
            payload: posting.payload.clone(),
            ..Letter::default()
        };
        match (other, &posting.to) {
            (Some(Party::Character(id)), _) => {
                letter.correspondent = id.0;
                letter.correspondent_name = self.characters[&id].name.clone();
            }
            (Some(Party::Actor(actor)), _) => letter.correspondent_actor = actor.to_owned(),
            (None, Some(To::Name(typed))) if to.is_none() => {
                letter.correspondent_name = typed.clone();
            }
            (None, Some(To::Character(id))) if to.is_none() => letter.correspondent = *id,
            (None, _) => {}
        }
        Some((reader, letter))
    }

    /// An actor's reply always fits. So that replies cannot pile up for ever, a character has to
    /// have room in its own mailbox to write to an actor.
    fn has_room(&self, posting: &Posting, from: Party<'_>, to: Party<'_>) -> bool {
        let is_full = |party| match party {
            Party::Character(id) => self.character_mailboxes.get(&id) >= Some(&MAILBOX_LETTERS),
            Party::Actor(actor) => self.actor_mailboxes.get(actor) >= Some(&ACTOR_MAILBOX_LETTERS),
        };
        match (from, to) {
            (Party::Actor(_), _) if posting.is_reply => true,
            (Party::Character(_), Party::Actor(_)) => !is_full(from) && !is_full(to),
            _ => !is_full(to),
        }
    }
}

//! Characters' mailboxes: letters out to the world that holds their reader, grants, and what
//! becomes of a deleted character's letters.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_protocol::{
    actors::KNOWN_TO_SECTION,
    ids::{AccountId, CharacterId, WorldId},
    proto::{
        deletion::{CharacterDeleted, KnownTo},
        store::{letter::Returned, letter_granted::Result as Granted, posting::To, *},
    },
};
use prost::{Message, Name};

use super::dead_letters;
use crate::{Result, Tables, records::*};

/// Tells each world how many letters have come back to its senders. Returned letters ignore the
/// mailbox's limit, so the world has to stop a sender who has too many.
pub async fn count_returned(
    tx: &mut dyn Tables,
    commits: &[&Commit],
    answers: &mut [CommitAnswer],
) -> Result<()> {
    fn senders(commit: &Commit) -> impl Iterator<Item = CharacterId> {
        let postings = commit.ledger.iter().flat_map(|ledger| &ledger.postings);
        postings.filter_map(|posting| CharacterId::from_field(posting.sender))
    }
    let everyone = commits.iter().flat_map(|commit| senders(commit)).collect();
    let returned = tx.returned_counts(&everyone).await?;
    for (commit, answer) in commits.iter().zip(answers) {
        let counts = senders(commit).filter_map(|id| Some((id.0, *returned.get(&id)?)));
        answer.returned_letters = counts.collect();
    }
    Ok(())
}

/// Puts waiting letters in the answers. The letters that a world has read are deleted by then, and
/// it reads no more until it has the answer, so it never gets the same letter twice.
pub async fn collect(
    tx: &mut dyn Tables,
    commits: &[&Commit],
    answers: &mut [CommitAnswer],
) -> Result<()> {
    let mut collecting = BTreeMap::new();
    for (commit, answer) in commits.iter().zip(answers) {
        if !commit.collect.is_empty() && answer.result() == commit_answer::Result::Applied {
            collecting.insert(WorldId(commit.world), (&commit.collect, answer));
        }
    }
    let worlds = collecting.keys().copied().collect();
    let with_mail = tx.worlds_with_mail(&worlds).await?;
    for (world, (wanted, answer)) in collecting {
        if with_mail.contains(&world) {
            answer.letters = tx.next_letters(world, wanted).await?;
        }
    }
    Ok(())
}

/// Empties the mailbox of a character that is to be deleted, and tells the actors that know it.
/// What others sent goes back to them, also if it was set aside. Grants were paid for, so they go to
/// `heir`, or wait for the account's next character.
pub async fn return_all(
    tx: &mut dyn Tables,
    deleted: &CharacterRecord,
    heir: Option<CharacterId>,
    now: Duration,
) -> Result<()> {
    let mut letters = tx.letters_to(&BTreeSet::from([deleted.id])).await?;
    let taken: Vec<_> = letters.iter().map(Letter::taken).collect();
    tx.delete_letters(&taken).await?;
    letters.extend(dead_letters::take_all(tx, deleted.id).await?);
    let (grants, letters): (Vec<_>, Vec<_>) = letters.into_iter().partition(|it| it.granted);
    match heir {
        Some(heir) => readdress(tx, grants, heir).await?,
        None => tx.insert_account_letters(deleted.account, &grants).await?,
    }
    let senders = letters.iter().map(|it| CharacterId(it.correspondent));
    let senders = senders.filter(|&sender| sender != deleted.id).collect();
    let senders = tx.ownership(&senders).await?;
    let (mut to_characters, mut to_actors) = (Vec::new(), Vec::new());
    for letter in letters {
        let sender = letter.sender();
        let returned = Letter {
            correspondent: deleted.id.0,
            correspondent_name: deleted.name.clone(),
            returned: Returned::NoSuchCharacter.into(),
            kind: letter.kind,
            payload: letter.payload,
            sent_at: letter.sent_at,
            ..Letter::default()
        };
        match sender {
            Some(To::Character(recipient)) if senders.contains_key(&CharacterId(recipient)) => {
                to_characters.push(Letter {
                    recipient,
                    ..returned
                });
            }
            Some(To::Actor(recipient_actor)) => to_actors.push(Letter {
                recipient_actor,
                ..returned
            }),
            _ => {}
        }
    }
    tx.insert_letters(&to_characters).await?;
    to_actors.extend(deletion_notices(tx, deleted.id, now).await?);
    tx.insert_actor_letters(&to_actors).await
}

/// They are from the character, so that each actor reads its earlier letters first.
async fn deletion_notices(
    tx: &mut dyn Tables,
    id: CharacterId,
    now: Duration,
) -> Result<Vec<Letter>> {
    let sections = tx.character_sections(&[id].into()).await?.into_values();
    let section = sections.flatten().find(|it| it.name == KNOWN_TO_SECTION);
    // A damaged section must not keep an account from being erased.
    let known_to = section.and_then(|it| KnownTo::decode(it.data).ok());
    let notice = |recipient_actor| Letter {
        recipient_actor,
        correspondent: id.0,
        kind: CharacterDeleted::full_name(),
        payload: CharacterDeleted { id: id.0 }.encode_to_vec().into(),
        sent_at: now.as_millis() as u64,
        ..Letter::default()
    };
    Ok(known_to
        .into_iter()
        .flat_map(|it| it.actors)
        .map(notice)
        .collect())
}

/// Gives a new character the grants that its account's last one left.
pub async fn inherit(tx: &mut dyn Tables, account: AccountId, new: CharacterId) -> Result<()> {
    let grants = tx.take_account_letters(account).await?;
    readdress(tx, grants, new).await
}

async fn readdress(tx: &mut dyn Tables, mut letters: Vec<Letter>, to: CharacterId) -> Result<()> {
    letters.iter_mut().for_each(|it| it.recipient = to.0);
    tx.insert_letters(&letters).await
}

pub async fn grant(
    tx: &mut dyn Tables,
    grant: GrantLetter,
    now: Duration,
) -> Result<LetterGranted> {
    let sent_at = now.as_millis() as u64;
    let recipient = tx.character_with_key(&grant.recipient).await?;
    let result = match recipient {
        Some(recipient) if tx.insert_grant(&grant, recipient.id, sent_at).await? => {
            let letter = Letter {
                recipient: recipient.id.0,
                kind: grant.kind,
                payload: grant.payload,
                sent_at,
                granted: true,
                ..Letter::default()
            };
            tx.insert_letters(&[letter]).await?;
            Granted::Sent
        }
        _ => match tx.grant(&grant.key).await? {
            Some(earlier) if earlier == grant => Granted::SentBefore,
            Some(_) => Granted::KeyTaken,
            None => Granted::NoSuchCharacter,
        },
    };
    Ok(LetterGranted {
        result: result.into(),
    })
}

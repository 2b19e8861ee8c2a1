//! Letters: into a mailbox or back to their sender, and out to the world that holds their reader.

use std::collections::{BTreeMap, BTreeSet};

use evershard_shared::{
    ids::{CharacterId, WorldId},
    names,
    proto::store::{
        Commit, CommitAnswer, GrantLetter, Letter, LetterGranted, Posting, TakenLetter,
        commit_answer, letter::Returned, letter_granted::Result as Granted, posting::To,
    },
    services::{LETTERS_AT_ONCE, MAILBOX_LETTERS},
};

use crate::dbmgr::store::{
    Result, Transaction,
    records::{CharacterFilter, CharacterRecord},
};

/// Mailboxes are not locked, so worlds that race can take one a little past its limit.
pub async fn post(tx: &mut dyn Transaction, postings: &[&Posting]) -> Result<()> {
    if postings.is_empty() {
        return Ok(());
    }
    let keys = postings.iter().filter_map(|posting| match &posting.to {
        Some(To::Name(name)) => Some(names::key(name)),
        _ => None,
    });
    let keys = keys.collect();
    let by_key = tx.services().character_ids(&keys).await?;
    let addressee = |posting: &Posting| match posting.to.as_ref()? {
        To::Character(id) => Some(CharacterId(*id)),
        To::Name(name) => by_key.get(&names::key(name)).copied(),
    };
    let mut ids: BTreeSet<_> = postings.iter().filter_map(|it| addressee(it)).collect();
    let mut counts = tx.services().letter_counts(&ids).await?;
    ids.extend(postings.iter().map(|posting| CharacterId(posting.sender)));
    let characters = tx.characters(CharacterFilter::Among(&ids)).await?;

    let mut letters = Vec::new();
    for posting in postings {
        let sender = characters.get(&CharacterId(posting.sender));
        let recipient = addressee(posting).and_then(|id| characters.get(&id));
        let is_full = |id| counts.get(&id).is_some_and(|&it| it >= MAILBOX_LETTERS);
        let letter = match (sender, recipient) {
            (Some(sender), Some(recipient)) if is_full(recipient.id) => {
                letter(posting, sender, Some(recipient), Returned::MailboxFull)
            }
            (_, Some(recipient)) => letter(posting, recipient, sender, Returned::Not),
            (Some(sender), None) => {
                let mut letter = letter(posting, sender, None, Returned::NoSuchCharacter);
                if let Some(To::Name(name)) = &posting.to {
                    letter.correspondent_name.clone_from(name);
                }
                letter
            }
            (None, None) => continue,
        };
        *counts.entry(CharacterId(letter.recipient)).or_default() += 1;
        letters.push(letter);
    }
    tx.services().insert_letters(&letters).await
}

fn letter(
    posting: &Posting,
    recipient: &CharacterRecord,
    correspondent: Option<&CharacterRecord>,
    returned: Returned,
) -> Letter {
    Letter {
        id: 0,
        recipient: recipient.id.0,
        correspondent: correspondent.map_or(0, |it| it.id.0),
        correspondent_name: correspondent.map(|it| it.name.clone()).unwrap_or_default(),
        returned: returned.into(),
        kind: posting.kind.clone(),
        payload: posting.payload.clone(),
    }
}

/// Puts letters in the answers. An answer comes after all that its world has taken so far, and
/// before the world takes more, so the world is never brought a letter that it has read.
pub async fn collect(
    tx: &mut dyn Transaction,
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
    let with_mail = tx.services().worlds_with_mail(&worlds).await?;
    for (world, (kinds, answer)) in collecting {
        if with_mail.contains(&world) {
            answer.letters = (tx.services().waiting_letters(world, kinds, LETTERS_AT_ONCE)).await?;
        }
    }
    Ok(())
}

/// Empties the mailbox of a character that is to be deleted. What others sent goes back to them.
pub async fn return_all(tx: &mut dyn Transaction, doomed: &CharacterRecord) -> Result<()> {
    let letters = (tx.services().letters_to(&BTreeSet::from([doomed.id]))).await?;
    let taken = letters.iter().map(|letter| TakenLetter {
        recipient: letter.recipient,
        id: letter.id,
    });
    let taken: Vec<_> = taken.collect();
    tx.services().delete_letters(&taken).await?;
    let senders = letters.iter().map(|it| CharacterId(it.correspondent));
    let senders = senders.filter(|&sender| sender != doomed.id).collect();
    let senders = tx.ownership(&senders).await?;
    let returned = letters.into_iter().filter(|letter| {
        letter.returned() == Returned::Not
            && senders.contains_key(&CharacterId(letter.correspondent))
    });
    let returned = returned.map(|letter| Letter {
        recipient: letter.correspondent,
        correspondent: 0,
        correspondent_name: doomed.name.clone(),
        returned: Returned::NoSuchCharacter.into(),
        ..letter
    });
    let returned: Vec<_> = returned.collect();
    tx.services().insert_letters(&returned).await
}

pub async fn grant(tx: &mut dyn Transaction, grant: GrantLetter) -> Result<LetterGranted> {
    let recipient = tx.character_with_key(&grant.recipient).await?;
    let tables = tx.services();
    let result = match recipient {
        Some(recipient) if tables.insert_grant(&grant).await? => {
            let letter = Letter {
                recipient: recipient.id.0,
                kind: grant.kind,
                payload: grant.payload,
                ..Letter::default()
            };
            tables.insert_letters(&[letter]).await?;
            Granted::Sent
        }
        _ => match tables.grant(&grant.key).await? {
            Some(earlier) if earlier == grant => Granted::SentBefore,
            Some(_) => Granted::KeyTaken,
            None => Granted::NoSuchCharacter,
        },
    };
    Ok(LetterGranted {
        result: result.into(),
    })
}

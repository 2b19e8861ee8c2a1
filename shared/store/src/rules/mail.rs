//! Letters: into a mailbox or back to their sender, and out to the world that holds their reader.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_protocol::{
    ids::{AccountId, CharacterId, WorldId},
    names,
    proto::store::{letter::Returned, letter_granted::Result as Granted, posting::To, *},
    services::MAILBOX_LETTERS,
};

use crate::{Result, Tables, records::*};

/// Mailboxes are not locked, so worlds that race can take one a little past its limit.
pub async fn post(tx: &mut dyn Tables, postings: &[&Posting], now: Duration) -> Result<()> {
    if postings.is_empty() {
        return Ok(());
    }
    let keys = postings.iter().filter_map(|posting| match &posting.to {
        Some(To::Name(name)) => Some(names::key(name)),
        _ => None,
    });
    let keys = Vec::from_iter(keys.collect::<BTreeSet<_>>());
    let by_key = tx.character_ids(&keys).await?;
    let addressee = |posting: &Posting| match posting.to.as_ref()? {
        To::Character(id) => Some(CharacterId(*id)),
        To::Name(name) => by_key.get(&names::key(name)).copied(),
    };
    let mut ids: BTreeSet<_> = postings.iter().filter_map(|it| addressee(it)).collect();
    let mut mailboxes = tx.mailbox_sizes(&ids).await?;
    ids.extend(postings.iter().map(|posting| CharacterId(posting.sender)));
    let characters = tx.characters(CharacterFilter::Among(&ids)).await?;

    let correspondent = |id: CharacterId| Some((id.0, characters.get(&id)?.name.as_str()));

    let mut letters = Vec::new();
    for posting in postings {
        let (sender, to) = (CharacterId(posting.sender), addressee(posting));
        let is_full = to.and_then(|id| mailboxes.get(&id).copied()) >= Some(MAILBOX_LETTERS);
        let typed_name = match &posting.to {
            Some(To::Name(name)) => Some((0, name.as_str())),
            _ => None,
        };
        let (reader, other, returned) = match (correspondent(sender), to.and_then(correspondent)) {
            (Some(sender), Some(to)) if is_full => (sender, Some(to), Returned::MailboxFull),
            (sender, Some(to)) => (to, sender, Returned::Not),
            (Some(sender), None) => (sender, typed_name, Returned::NoSuchCharacter),
            // It can neither be delivered nor go back.
            (None, None) => continue,
        };
        let ((recipient, _), (correspondent, name)) = (reader, other.unwrap_or_default());
        *mailboxes.entry(CharacterId(recipient)).or_default() += 1;
        letters.push(Letter {
            recipient,
            correspondent,
            correspondent_name: name.to_owned(),
            returned: returned.into(),
            kind: posting.kind.clone(),
            payload: posting.payload.clone(),
            sent_at: now.as_millis() as u64,
            ..Letter::default()
        });
    }
    tx.insert_letters(&letters).await
}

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

/// Empties the mailbox of a character that is to be deleted. What others sent goes back to them.
/// Grants were paid for, so they go to `heir`, or wait for the account's next character.
pub async fn return_all(
    tx: &mut dyn Tables,
    deleted: &CharacterRecord,
    heir: Option<CharacterId>,
) -> Result<()> {
    let letters = tx.letters_to(&BTreeSet::from([deleted.id])).await?;
    let taken = letters.iter().map(|letter| TakenLetter {
        recipient: letter.recipient,
        id: letter.id,
    });
    let taken: Vec<_> = taken.collect();
    tx.delete_letters(&taken).await?;
    let (grants, letters): (Vec<_>, Vec<_>) = letters.into_iter().partition(|it| it.granted);
    match heir {
        Some(heir) => readdress(tx, grants, heir).await?,
        None => tx.insert_account_letters(deleted.account, &grants).await?,
    }
    let senders = letters.iter().map(|it| CharacterId(it.correspondent));
    let senders = senders.filter(|&sender| sender != deleted.id).collect();
    let senders = tx.ownership(&senders).await?;
    let returned = letters.into_iter().filter(|letter| {
        !letter.is_returned() && senders.contains_key(&CharacterId(letter.correspondent))
    });
    let returned = returned.map(|letter| Letter {
        recipient: letter.correspondent,
        correspondent: 0,
        correspondent_name: deleted.name.clone(),
        returned: Returned::NoSuchCharacter.into(),
        ..letter
    });
    let returned: Vec<_> = returned.collect();
    tx.insert_letters(&returned).await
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

//! Letters: into a mailbox or back to their sender, and out to the world that holds their reader.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_protocol::{
    ids::{AccountId, CharacterId, WorldId},
    names,
    proto::store::{
        Commit, CommitAnswer, GrantLetter, Letter, LetterGranted, Posting, TakenLetter,
        commit_answer, letter::Returned, letter_granted::Result as Granted, posting::To,
    },
    services::Correspondent,
};

use crate::{
    Result, Transaction,
    records::{CharacterFilter, CharacterRecord},
};

/// Mailboxes are not locked, so worlds that race can take one a little past its limit.
pub async fn post(tx: &mut dyn Transaction, postings: &[&Posting], now: Duration) -> Result<()> {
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
    let mut mailboxes = tx.services().mailbox_sizes(&ids).await?;
    ids.extend(postings.iter().map(|posting| CharacterId(posting.sender)));
    let characters = tx.characters(CharacterFilter::Among(&ids)).await?;

    let correspondent = |id: CharacterId| {
        let name = &characters.get(&id)?.name;
        Some(Correspondent { id: id.0, name })
    };

    let (mut letters, sent_at) = (Vec::new(), now.as_millis() as u64);
    for posting in postings {
        let (sender, to) = (CharacterId(posting.sender), addressee(posting));
        let waiting = to.and_then(|id| mailboxes.get(&id).copied()).unwrap_or(0);
        let (sender, recipient) = (correspondent(sender), to.and_then(correspondent));
        if let Some(letter) = posting.to_letter(sender, recipient, waiting) {
            let reader = CharacterId(letter.recipient);
            *mailboxes.entry(reader).or_default() += 1;
            letters.push(Letter { sent_at, ..letter });
        }
    }
    tx.services().insert_letters(&letters).await
}

/// No letter that comes back can be refused, so a world has to stop its sender instead.
pub async fn count_returned(
    tx: &mut dyn Transaction,
    commits: &[&Commit],
    answers: &mut [CommitAnswer],
) -> Result<()> {
    fn senders(commit: &Commit) -> impl Iterator<Item = CharacterId> {
        let postings = commit.ledger.iter().flat_map(|ledger| &ledger.postings);
        postings.filter_map(|posting| CharacterId::from_field(posting.sender))
    }
    let everyone = commits.iter().flat_map(|commit| senders(commit)).collect();
    let returned = tx.services().returned_counts(&everyone).await?;
    for (commit, answer) in commits.iter().zip(answers) {
        let counts = senders(commit).filter_map(|id| Some((id.0, *returned.get(&id)?)));
        answer.returned_letters = counts.collect();
    }
    Ok(())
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
    for (world, (wanted, answer)) in collecting {
        if with_mail.contains(&world) {
            answer.letters = tx.services().waiting_letters(world, wanted).await?;
        }
    }
    Ok(())
}

/// Empties the mailbox of a character that is to be deleted. What others sent goes back to them.
/// Grants were paid for, so they go to `heir`, or wait for the account's next character.
pub async fn return_all(
    tx: &mut dyn Transaction,
    doomed: &CharacterRecord,
    heir: Option<CharacterId>,
) -> Result<()> {
    let letters = (tx.services().letters_to(&BTreeSet::from([doomed.id]))).await?;
    let taken = letters.iter().map(|letter| TakenLetter {
        recipient: letter.recipient,
        id: letter.id,
    });
    let taken: Vec<_> = taken.collect();
    tx.services().delete_letters(&taken).await?;
    let (grants, letters): (Vec<_>, Vec<_>) = letters.into_iter().partition(|it| it.granted);
    match heir {
        Some(heir) => readdress(tx, grants, heir).await?,
        None => {
            (tx.services()
                .insert_account_letters(doomed.account, &grants))
            .await?
        }
    }
    let senders = letters.iter().map(|it| CharacterId(it.correspondent));
    let senders = senders.filter(|&sender| sender != doomed.id).collect();
    let senders = tx.ownership(&senders).await?;
    let returned = letters.into_iter().filter(|letter| {
        !letter.is_returned() && senders.contains_key(&CharacterId(letter.correspondent))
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

/// Gives a new character the grants that its account's last one left.
pub async fn inherit(tx: &mut dyn Transaction, account: AccountId, new: CharacterId) -> Result<()> {
    let grants = tx.services().take_account_letters(account).await?;
    readdress(tx, grants, new).await
}

async fn readdress(
    tx: &mut dyn Transaction,
    mut letters: Vec<Letter>,
    to: CharacterId,
) -> Result<()> {
    letters.iter_mut().for_each(|it| it.recipient = to.0);
    tx.services().insert_letters(&letters).await
}

pub async fn grant(
    tx: &mut dyn Transaction,
    grant: GrantLetter,
    now: Duration,
) -> Result<LetterGranted> {
    let sent_at = now.as_millis() as u64;
    let recipient = tx.character_with_key(&grant.recipient).await?;
    let tables = tx.services();
    let result = match recipient {
        Some(recipient) if tables.insert_grant(&grant, recipient.id, sent_at).await? => {
            let letter = Letter {
                recipient: recipient.id.0,
                kind: grant.kind,
                payload: grant.payload,
                sent_at,
                granted: true,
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

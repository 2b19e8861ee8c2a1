//! The rules of claims and releases, which decide which world holds a character. They work on
//! rows that are locked and read in one batch, and written in another.

use evershard_protocol::{
    ids::{AccountId, CharacterId, WorldId},
    proto::store::{Claim, DeleteCharacter, HeldCharacter, Release, verdict},
};

use super::matches::Seats;
use crate::{Result, Tables, records::*};

/// Some locked accounts, and all their characters.
pub struct LockedAccounts {
    /// The seats of the worlds that make claims.
    pub seats: Seats,
    /// New characters that the game has refused, to be deleted once their release is saved.
    pub refused: Vec<DeleteCharacter>,
    logins: ByAccount<Logins>,
    characters: ByCharacter<CharacterRecord>,
    held: ByAccount<(CharacterId, WorldId)>,
    open_destinations: WorldIds,
    raised: AccountIds,
    moved: CharacterIds,
}

impl LockedAccounts {
    /// `releases` are those that will be applied: their destinations matter to later claims.
    pub async fn lock(
        tx: &mut dyn Tables,
        accounts: &AccountIds,
        releases: &[&Release],
    ) -> Result<Self> {
        let logins = tx.lock_accounts(accounts).await?;
        // Only the accounts that were found are locked, even if another has been created since.
        let locked = logins.keys().copied().collect();
        let characters = tx.characters(CharacterFilter::OfAccounts(&locked)).await?;
        let pending = characters.values().filter_map(|c| c.place.destination);
        let coming = releases.iter().map(|release| release.destination);
        let destinations = pending.chain(coming.filter_map(WorldId::from_field));
        // Not locked: a world never reopens, so a stale answer can only refuse a claim.
        let destinations = destinations.collect();
        let open = tx.open_worlds(WorldFilter::Among(&destinations)).await?;
        let held = characters.values();
        let held = held.filter_map(|c| Some((c.account, (c.id, c.place.holder?))));
        Ok(Self {
            seats: Seats::default(),
            refused: Vec::new(),
            logins,
            held: held.collect(),
            characters,
            open_destinations: open.into_keys().collect(),
            raised: AccountIds::new(),
            moved: CharacterIds::new(),
        })
    }

    pub fn release(&mut self, world: WorldId, release: &Release) {
        let character = self.characters.get_mut(&CharacterId(release.character));
        let Some(character) = character.filter(|c| c.place.holder == Some(world)) else {
            return;
        };
        let (account, place) = (character.account, &mut character.place);
        if release.creation_refused && character.creation.is_some() {
            let (account, character) = (account.0, character.id.0);
            self.refused.push(DeleteCharacter { account, character });
        }
        place.holder = None;
        place.destination = WorldId::from_field(release.destination);
        if place.destination.is_some() {
            place.last_dungeon = None;
        }
        if !release.arrival.is_empty() {
            place.arrival = release.arrival.clone();
        }
        self.moved.insert(character.id);
        self.seats.vacate(world, character.id);
        self.held.remove(&account);
        self.raise_entered(account, release.lowest_login);
    }

    pub fn turn_away(&mut self, world: WorldId, id: CharacterId) {
        if let Some(character) = self.characters.get_mut(&id)
            && character.place.destination == Some(world)
        {
            character.place.destination = None;
            self.moved.insert(id);
        }
    }

    pub fn claim(&mut self, world: &WorldRecord, claim: &Claim) -> verdict::Result {
        let (account, id) = (AccountId(claim.account), CharacterId(claim.character));
        let character = self.characters.get_mut(&id);
        let Some(CharacterRecord { place, .. }) = character.filter(|c| c.account == account) else {
            return verdict::Result::NoSuchCharacter;
        };
        if claim.login < self.logins[&account].entered {
            return match self.logins[&account].are_ended() {
                true => verdict::Result::EndedLogin,
                false => verdict::Result::StaleLogin,
            };
        }
        if (self.held.get(&account)).is_some_and(|&held| held != (id, world.id)) {
            return verdict::Result::HeldElsewhere;
        }
        let elsewhere = |other| other != world.id && self.open_destinations.contains(&other);
        if place.destination.is_some_and(elsewhere) {
            return verdict::Result::ExpectedElsewhere;
        }
        if !self.seats.take(world, id, claim.capacity) {
            self.turn_away(world.id, id);
            return verdict::Result::NoSeat;
        }
        place.holder = Some(world.id);
        place.destination = None;
        place.last_dungeon = world.dungeon.then_some(world.id);
        if !world.dungeon {
            place.last_public_map.clone_from(&world.key.map);
        }
        self.moved.insert(id);
        self.held.insert(account, (id, world.id));
        self.raise_entered(account, claim.login);
        verdict::Result::Granted
    }

    /// Characters as the world that holds them is told of them. Those not in `whole` are partial.
    pub async fn describe(
        &self,
        tx: &mut dyn Tables,
        ids: &CharacterIds,
        whole: &CharacterIds,
    ) -> Result<ByCharacter<HeldCharacter>> {
        let characters: Vec<_> = ids.iter().flat_map(|id| self.characters.get(id)).collect();
        let accounts = characters.iter().filter(|it| whole.contains(&it.id));
        let accounts = accounts.map(|it| it.account).collect();
        let mut sections = tx.character_sections(whole).await?;
        let entries = tx.account_entries(&accounts).await?;
        let returned = tx.returned_counts(ids).await?;
        let accounts = characters.iter().map(|it| it.account).collect();
        let roles = tx.roles(&accounts).await?;
        let described = characters.into_iter().map(|character| {
            let logins = &self.logins[&character.account];
            let held = HeldCharacter {
                id: character.id.0,
                account: character.account.0,
                name: character.name.clone(),
                login: logins.entered,
                login_ended: logins.are_ended(),
                sections: sections.remove(&character.id).unwrap_or_default(),
                account_entries: entries.get(&character.account).cloned().unwrap_or_default(),
                returned_letters: returned.get(&character.id).copied().unwrap_or(0),
                roles: Vec::from_iter(roles.get(&character.account).into_iter().flatten().cloned()),
                partial: !whole.contains(&character.id),
                creation: character.creation.clone(),
                arrival: character.place.arrival.clone(),
            };
            (character.id, held)
        });
        Ok(described.collect())
    }

    /// Writes the rows that changed.
    pub async fn save(&self, tx: &mut dyn Tables) -> Result<()> {
        let moved: Vec<_> = self.moved.iter().map(|id| &self.characters[id]).collect();
        tx.update_places(&moved).await?;
        self.seats.save(tx).await?;
        let raised = self.raised.iter().map(|id| (*id, self.logins[id]));
        tx.update_logins(&Vec::from_iter(raised)).await
    }

    fn raise_entered(&mut self, account: AccountId, login: u64) {
        if let Some(logins) = self.logins.get_mut(&account)
            && logins.entered < login
        {
            logins.entered = login;
            self.raised.insert(account);
        }
    }
}

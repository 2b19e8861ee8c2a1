//! The JSON in which an account's data is shown and exported. Times are milliseconds of Unix time.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct AccountRow {
    /// Its id.
    pub account: String,
    pub name: String,
    pub guest: bool,
    /// Its id at the studio's accounts service, or `ISSUER#SUBJECT` at the identity provider.
    pub external_id: Option<String>,
    pub roles: Vec<String>,
    /// The reason, which may be empty. Null if it is not banned.
    pub ban: Option<String>,
    pub character_names: Vec<String>,
}

/// All that is stored of an account, but for the hashes of its secrets.
#[derive(Serialize, ToSchema)]
pub struct AccountExport {
    #[serde(flatten)]
    pub account: AccountRow,
    pub characters: Vec<CharacterRow>,
    #[serde(flatten)]
    pub shared: SharedData,
}

/// What belongs to the account, and not to one character.
#[derive(Serialize, ToSchema)]
pub struct SharedData {
    /// Account storage, by key.
    pub storage: BTreeMap<String, Decoded>,
    /// Every grant to a character of the account, oldest first.
    pub grants: Vec<GrantRow>,
    /// Grants that wait for the account's next character.
    pub kept_letters: Vec<LetterRow>,
}

/// A character, as of its last commit.
#[derive(Serialize, ToSchema)]
pub struct CharacterRow {
    pub name: String,
    pub id: String,
    /// Its account's id.
    pub account: String,
    /// The world that holds it.
    pub world: Option<String>,
    /// Its last public map, which `Position` is on.
    pub map: Option<String>,
    /// By short protobuf name, with fields as in the .proto file.
    pub components: BTreeMap<String, Value>,
    /// The sections that gave no component.
    pub undecoded: Vec<SectionRow>,
    pub followers: Vec<FollowerRow>,
    /// Those that it has not read, oldest first.
    pub letters: Vec<LetterRow>,
    /// Those that it has sent to actors, and that they have not read.
    pub sent_letters: Vec<LetterRow>,
    /// Those to or from it that were set aside. Each has its id among the dead letters.
    pub dead_letters: Vec<DeadLetterRow>,
    pub scores: Vec<ScoreRow>,
    /// In base64: what the list of characters shows.
    pub summary: String,
    /// In base64: its player's choices, until it first enters.
    pub creation: Option<String>,
}

/// An entity that is saved with a character.
#[derive(Serialize, ToSchema)]
pub struct FollowerRow {
    pub id: String,
    pub components: BTreeMap<String, Value>,
    pub undecoded: Vec<SectionRow>,
}

#[derive(Serialize, ToSchema)]
pub struct SectionRow {
    pub name: String,
    pub version: u32,
    pub base64: String,
    pub problem: String,
}

/// A stored message.
#[derive(Serialize, ToSchema)]
pub struct Decoded {
    /// Its full protobuf name.
    pub kind: String,
    /// Null if the game cannot read it.
    pub value: Option<BTreeMap<String, Value>>,
    /// Its bytes, only then.
    pub base64: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct LetterRow {
    pub id: String,
    #[serde(flatten)]
    pub message: Decoded,
    /// The other party's name: who sent it or, if it is the character's own, whom it was sent to.
    pub correspondent: Option<String>,
    /// The other party's address, if that is an actor.
    pub actor: Option<String>,
    /// Why it has come back.
    pub returned: Option<String>,
    pub granted: bool,
    pub sent_at: u64,
}

#[derive(Serialize, ToSchema)]
pub struct DeadLetterRow {
    #[serde(flatten)]
    pub letter: LetterRow,
    /// Whether it was in another's mailbox, and not in the character's.
    pub outgoing: bool,
}

#[derive(Serialize, ToSchema)]
pub struct GrantRow {
    pub key: String,
    /// The name that it was sent to, folded to lower case.
    pub to: String,
    #[serde(flatten)]
    pub message: Decoded,
    pub granted_at: u64,
}

#[derive(Serialize, ToSchema)]
pub struct ScoreRow {
    pub board: String,
    pub score: i64,
}

-- AUTOINCREMENT keeps the id of a deleted row from being used again.

CREATE TABLE accounts (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    name_key      TEXT    NOT NULL UNIQUE,
    name          TEXT    NOT NULL,
    password_hash TEXT    NOT NULL,
    issued_login  INTEGER NOT NULL DEFAULT 0,
    entered_login INTEGER NOT NULL DEFAULT 0,
    -- What the last kick raised entered_login to.
    ended_login   INTEGER NOT NULL DEFAULT 0,
    -- The reason, while it is banned.
    ban           TEXT
) STRICT;

CREATE TABLE worlds (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    map      TEXT    NOT NULL,
    instance TEXT    NOT NULL,
    dungeon  INTEGER NOT NULL,
    open     INTEGER NOT NULL DEFAULT 1,
    space    INTEGER NOT NULL,
    epoch    INTEGER NOT NULL DEFAULT 0,
    seq      INTEGER NOT NULL DEFAULT 0,
    -- Of the commit numbered `seq`, without the characters' data.
    verdicts BLOB    NOT NULL DEFAULT x'',
    -- A match's seats and attributes, as protobuf.
    terms    BLOB
) STRICT;

CREATE UNIQUE INDEX one_open_world_per_instance ON worlds (map, instance) WHERE open;

CREATE TABLE characters (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    account         INTEGER NOT NULL REFERENCES accounts,
    name_key        TEXT    NOT NULL UNIQUE,
    name            TEXT    NOT NULL,
    holder          INTEGER REFERENCES worlds,
    -- These two count only while they name an open world.
    destination     INTEGER,
    last_dungeon    INTEGER,
    last_public_map TEXT    NOT NULL DEFAULT '',
    arrival         BLOB    NOT NULL DEFAULT x'',
    summary         BLOB    NOT NULL DEFAULT x'',
    creation        BLOB
) STRICT;

CREATE INDEX characters_by_account ON characters (account);
CREATE INDEX characters_by_holder ON characters (holder) WHERE holder IS NOT NULL;
CREATE UNIQUE INDEX one_held_character_per_account ON characters (account) WHERE holder IS NOT NULL;

CREATE TABLE character_sections (
    character_id INTEGER NOT NULL REFERENCES characters ON DELETE CASCADE,
    name         TEXT    NOT NULL,
    version      INTEGER NOT NULL,
    data         BLOB    NOT NULL,
    PRIMARY KEY (character_id, name)
) STRICT, WITHOUT ROWID;

-- Not keyed by world: a public world's state outlives it.
CREATE TABLE entity_sections (
    map      TEXT    NOT NULL,
    instance TEXT    NOT NULL,
    entity   INTEGER NOT NULL,
    name     TEXT    NOT NULL,
    version  INTEGER NOT NULL,
    data     BLOB    NOT NULL,
    PRIMARY KEY (map, instance, entity, name)
) STRICT, WITHOUT ROWID;

-- No cascade: a letter that comes while its recipient is being deleted must not go with it.
CREATE TABLE letters (
    id                 INTEGER PRIMARY KEY AUTOINCREMENT,
    recipient          INTEGER NOT NULL REFERENCES characters,
    -- Who sent it or, if it was returned, whom it was sent to. 0 for nobody.
    correspondent      INTEGER NOT NULL,
    correspondent_name TEXT    NOT NULL,
    returned           INTEGER NOT NULL,
    kind               TEXT    NOT NULL,
    payload            BLOB    NOT NULL,
    -- In milliseconds of Unix time, as is each column that ends in _at.
    sent_at            INTEGER NOT NULL
) STRICT;

CREATE INDEX letters_by_recipient ON letters (recipient);

-- Kept for ever, so that a key is never good twice.
CREATE TABLE grants (
    grant_key    TEXT    NOT NULL PRIMARY KEY,
    -- The character's name_key then, and its id. It may have been deleted since.
    recipient    TEXT    NOT NULL,
    character_id INTEGER NOT NULL,
    kind         TEXT    NOT NULL,
    payload      BLOB    NOT NULL,
    granted_at   INTEGER NOT NULL
) STRICT;

CREATE TABLE scores (
    character_id INTEGER NOT NULL REFERENCES characters ON DELETE CASCADE,
    board        TEXT    NOT NULL,
    -- 0 keeps the highest score, 1 the lowest, and 2 the sum. Each is a board of its own.
    ranking      INTEGER NOT NULL,
    score        INTEGER NOT NULL,
    -- Lowest for the best score, so that one index orders every board and its ties.
    sort_key     INTEGER NOT NULL,
    reached_at   INTEGER NOT NULL,
    PRIMARY KEY (character_id, board, ranking)
) STRICT, WITHOUT ROWID;

CREATE INDEX scores_in_order ON scores (board, ranking, sort_key, reached_at, character_id);

CREATE TABLE account_entries (
    account   INTEGER NOT NULL REFERENCES accounts,
    entry_key TEXT    NOT NULL,
    version   INTEGER NOT NULL,
    -- The data's full protobuf name.
    kind      TEXT    NOT NULL,
    data      BLOB    NOT NULL,
    PRIMARY KEY (account, entry_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE reservations (
    character_id INTEGER PRIMARY KEY REFERENCES characters ON DELETE CASCADE,
    world        INTEGER NOT NULL,
    -- In seconds of Unix time.
    expires      INTEGER NOT NULL
) STRICT;

CREATE INDEX reservations_by_world ON reservations (world);

CREATE TABLE scripts (
    name    TEXT    NOT NULL,
    version INTEGER NOT NULL,
    source  TEXT    NOT NULL,
    PRIMARY KEY (name, version)
) STRICT;

CREATE TABLE plugin_rules (
    -- Empty for every map. A world's rule names the world's map.
    map            TEXT    NOT NULL,
    -- 0 for every world.
    world          INTEGER NOT NULL,
    name           TEXT    NOT NULL,
    enabled        INTEGER NOT NULL,
    script_version INTEGER,
    problem        TEXT    NOT NULL,
    PRIMARY KEY (map, world, name),
    FOREIGN KEY (name, script_version) REFERENCES scripts (name, version)
) STRICT;

-- One row.
CREATE TABLE rules_revision (revision INTEGER NOT NULL) STRICT;
INSERT INTO rules_revision VALUES (0);

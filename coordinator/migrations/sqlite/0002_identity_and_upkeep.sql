-- One row: a random number of 63 bits, and not 0. A copy of the store has the same.
CREATE TABLE store_identity (store_id INTEGER NOT NULL) STRICT;
INSERT INTO store_identity VALUES (max(random() & 0x7FFFFFFFFFFFFFFF, 1));

-- A starting dbmgr writes its node here. Only a dbmgr of the same live store can read it.
CREATE TABLE dbmgrs (node INTEGER PRIMARY KEY) STRICT;

-- Of the map's file. 0 if it is not known.
ALTER TABLE worlds ADD COLUMN map_hash INTEGER NOT NULL DEFAULT 0;

-- A closed world's row holds its plugin rules for the next world with its key.
CREATE INDEX closed_worlds ON worlds (map, instance) WHERE NOT open;

-- The writes of a world's next commit, if that is too large for one call, as protobuf.
CREATE TABLE commit_parts (
    world INTEGER NOT NULL,
    part  INTEGER NOT NULL,
    data  BLOB    NOT NULL,
    PRIMARY KEY (world, part)
) STRICT;

-- Closed dungeons whose sections are not all deleted yet.
CREATE TABLE discarded_instances (
    map      TEXT    NOT NULL,
    instance TEXT    NOT NULL,
    PRIMARY KEY (map, instance)
) STRICT, WITHOUT ROWID;

ALTER TABLE letters ADD COLUMN granted INTEGER NOT NULL DEFAULT 0;
UPDATE letters SET granted = TRUE
WHERE correspondent = 0 AND returned = 0
AND (recipient, sent_at, kind) IN (SELECT character_id, granted_at, kind FROM grants);

-- With a bare id, PostgreSQL may look for a mailbox's next letter along the primary key.
CREATE INDEX letters_in_order ON letters (recipient, kind, (id + 0));
CREATE INDEX returned_letters ON letters (recipient) WHERE returned <> 0;
DROP INDEX letters_by_recipient;

-- The undelivered grants of an account's last character, which wait for its next.
CREATE TABLE account_letters (
    account INTEGER NOT NULL REFERENCES accounts,
    -- Its id in letters.
    letter  INTEGER NOT NULL,
    kind    TEXT    NOT NULL,
    payload BLOB    NOT NULL,
    sent_at INTEGER NOT NULL,
    PRIMARY KEY (account, letter)
) STRICT;

-- Ranks. `store/sql/ranks.rs` explains these two.
CREATE TABLE score_counts (
    board   TEXT    NOT NULL,
    ranking INTEGER NOT NULL,
    shift   INTEGER NOT NULL,
    prefix  INTEGER NOT NULL,
    scores  INTEGER NOT NULL,
    PRIMARY KEY (board, ranking, shift, prefix)
) STRICT, WITHOUT ROWID;

CREATE TABLE score_changes (
    id       INTEGER PRIMARY KEY,
    board    TEXT    NOT NULL,
    ranking  INTEGER NOT NULL,
    sort_key INTEGER NOT NULL,
    delta    INTEGER NOT NULL
) STRICT;

CREATE INDEX score_changes_in_order ON score_changes (board, ranking, sort_key);

-- Triggers, so that ranks stay exact when an operator edits or deletes scores.
CREATE TRIGGER score_added AFTER INSERT ON scores BEGIN
    INSERT INTO score_changes (board, ranking, sort_key, delta)
    VALUES (new.board, new.ranking, new.sort_key, 1);
END;

CREATE TRIGGER score_changed AFTER UPDATE ON scores BEGIN
    INSERT INTO score_changes (board, ranking, sort_key, delta)
    VALUES (old.board, old.ranking, old.sort_key, -1), (new.board, new.ranking, new.sort_key, 1);
END;

CREATE TRIGGER score_deleted AFTER DELETE ON scores BEGIN
    INSERT INTO score_changes (board, ranking, sort_key, delta)
    VALUES (old.board, old.ranking, old.sort_key, -1);
END;

INSERT INTO score_changes (board, ranking, sort_key, delta)
SELECT board, ranking, sort_key, count(*) FROM scores GROUP BY board, ranking, sort_key;

-- Guests that have not been looked at yet. One that has never entered by then is deleted.
CREATE TABLE new_guests (
    account    INTEGER PRIMARY KEY,
    created_at INTEGER NOT NULL
) STRICT;

CREATE INDEX new_guests_in_order ON new_guests (created_at, account);

INSERT INTO new_guests
SELECT id, unixepoch() * 1000 FROM accounts
WHERE name_key LIKE 'guest:%' AND password_hash = '' AND entered_login = 0;

-- Old versions that no rule names, and when that was first seen.
CREATE TABLE unused_scripts (
    name     TEXT    NOT NULL,
    version  INTEGER NOT NULL,
    noted_at INTEGER NOT NULL,
    PRIMARY KEY (name, version),
    FOREIGN KEY (name, version) REFERENCES scripts (name, version) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

-- What an account that was made here is called at the studio's own service, once it has moved there.
ALTER TABLE accounts ADD COLUMN external_key TEXT;
CREATE UNIQUE INDEX accounts_by_external_key ON accounts (external_key) WHERE external_key IS NOT NULL;
CREATE INDEX banned_accounts ON accounts (id) WHERE ban IS NOT NULL;

-- Hashes of how each name looks. `rules/names.rs` explains them. One owner is set.
CREATE TABLE name_skeletons (
    hash         INTEGER PRIMARY KEY,
    account      INTEGER REFERENCES accounts ON DELETE CASCADE,
    character_id INTEGER REFERENCES characters ON DELETE CASCADE
) STRICT;

CREATE INDEX skeletons_by_account ON name_skeletons (account) WHERE account IS NOT NULL;
CREATE INDEX skeletons_by_character ON name_skeletons (character_id) WHERE character_id IS NOT NULL;

-- Names from before there were skeletons. A dbmgr empties this before it serves.
CREATE TABLE names_without_skeletons (
    owner      INTEGER NOT NULL,
    is_account INTEGER NOT NULL,
    name       TEXT    NOT NULL,
    PRIMARY KEY (owner, is_account)
) STRICT;

INSERT INTO names_without_skeletons
SELECT id, TRUE, name FROM accounts WHERE password_hash <> ''
UNION ALL SELECT id, FALSE, name FROM characters;

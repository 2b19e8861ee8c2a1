-- Rises with each new password.
ALTER TABLE accounts ADD COLUMN password_version INTEGER NOT NULL DEFAULT 0;
-- The hash of the code that sets a new password, while there is one.
ALTER TABLE accounts ADD COLUMN reset_code TEXT;
ALTER TABLE accounts ADD COLUMN reset_expires_at INTEGER NOT NULL DEFAULT 0;
CREATE UNIQUE INDEX accounts_by_reset_code ON accounts (reset_code) WHERE reset_code IS NOT NULL;
-- Joined by spaces.
ALTER TABLE accounts ADD COLUMN roles TEXT NOT NULL DEFAULT '';

-- The recipient's account, or 0 if that is erased or not known.
ALTER TABLE grants ADD COLUMN account INTEGER NOT NULL DEFAULT 0;
UPDATE grants SET account = characters.account FROM characters WHERE characters.id = character_id;
CREATE INDEX grants_by_account ON grants (account);

-- A character's name is on its letters, where a rename and an erasure have to find it.
CREATE INDEX letters_by_correspondent ON letters (correspondent) WHERE correspondent <> 0;

-- Hashes of the names of accounts that were erased in the last few days.
CREATE TABLE erasures (
    hash      INTEGER PRIMARY KEY,
    account   INTEGER NOT NULL,
    erased_at INTEGER NOT NULL
) STRICT;

CREATE TABLE operators (
    name       TEXT    NOT NULL PRIMARY KEY,
    token_hash TEXT    NOT NULL UNIQUE,
    read_only  INTEGER NOT NULL,
    added_at   INTEGER NOT NULL
) STRICT;

CREATE TABLE audit_log (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Random, so that writing an entry is safe to repeat.
    request  INTEGER NOT NULL UNIQUE,
    asked_at INTEGER NOT NULL,
    operator TEXT    NOT NULL,
    action   TEXT    NOT NULL,
    details  TEXT    NOT NULL,
    -- Of the HTTP answer. 0 if it is not known.
    status   INTEGER NOT NULL
) STRICT;

CREATE INDEX audit_log_by_time ON audit_log (asked_at);

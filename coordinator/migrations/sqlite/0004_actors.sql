-- An actor is a world whose map is `actor:` and its kind. Elsewhere it is named by its address, KIND/KEY.
CREATE INDEX open_worlds_of_maps ON worlds (id) WHERE open AND substr(map, 1, 6) <> 'actor:';
CREATE INDEX open_actors ON worlds (space) WHERE open AND substr(map, 1, 6) = 'actor:';

-- Set instead of correspondent, if that is an actor.
ALTER TABLE letters ADD COLUMN correspondent_actor TEXT NOT NULL DEFAULT '';

CREATE TABLE actor_letters (
    id                  INTEGER PRIMARY KEY AUTOINCREMENT,
    actor               TEXT    NOT NULL,
    correspondent       INTEGER NOT NULL,
    correspondent_name  TEXT    NOT NULL,
    correspondent_actor TEXT    NOT NULL,
    returned            INTEGER NOT NULL,
    kind                TEXT    NOT NULL,
    payload             BLOB    NOT NULL,
    sent_at             INTEGER NOT NULL,
    -- 0, unless the actor has postponed it.
    due_at              INTEGER NOT NULL DEFAULT 0,
    -- It was in a tick that panicked.
    suspect             INTEGER NOT NULL DEFAULT FALSE
) STRICT;

-- With a bare id, PostgreSQL may look for a mailbox's next letter along the primary key.
CREATE INDEX actor_letters_in_order ON actor_letters (actor, (id + 0));
CREATE INDEX actor_letters_by_time ON actor_letters (due_at, actor);
CREATE INDEX actor_letters_by_correspondent ON actor_letters (correspondent) WHERE correspondent <> 0;

-- When an actor's next alarm or timer is due. The alarms themselves are among its sections.
CREATE TABLE wake_times (
    actor  TEXT    NOT NULL PRIMARY KEY,
    due_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX wake_times_in_order ON wake_times (due_at, actor);

-- Letters that were set aside for the operator.
CREATE TABLE dead_letters (
    id                 INTEGER PRIMARY KEY AUTOINCREMENT,
    -- As protobuf, without the name, which a rename or an erasure changes.
    letter             BLOB    NOT NULL,
    problem            TEXT    NOT NULL,
    -- Characters, or 0.
    recipient          INTEGER NOT NULL,
    correspondent      INTEGER NOT NULL,
    correspondent_name TEXT    NOT NULL
) STRICT;

CREATE INDEX dead_letters_by_recipient ON dead_letters (recipient);
CREATE INDEX dead_letters_by_correspondent ON dead_letters (correspondent);

-- One row: a random number of 63 bits, and not 0. A copy of the store has the same.
CREATE TABLE store_identity (store_id BIGINT NOT NULL);
INSERT INTO store_identity
VALUES (greatest((floor(random() * 2 ^ 31)::BIGINT << 32) | floor(random() * 2 ^ 32)::BIGINT, 1));

-- A starting dbmgr writes its node here. Only a dbmgr of the same live store can read it.
CREATE TABLE dbmgrs (node BIGINT PRIMARY KEY);

-- Of the map's file. 0 if it is not known.
ALTER TABLE worlds ADD COLUMN map_hash BIGINT NOT NULL DEFAULT 0;

-- A closed world's row holds its plugin rules for the next world with its key.
CREATE INDEX closed_worlds ON worlds (map, instance) WHERE NOT open;

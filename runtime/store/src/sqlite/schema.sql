-- A commit writes one page, at least, for each table and index that it touches. So the indexes are few,
-- and partial where they can be.

CREATE TABLE sessions (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    user       TEXT NOT NULL,
    owner      INTEGER NOT NULL,
    epoch      INTEGER NOT NULL,
    last_seq   INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    title      TEXT NOT NULL
);
CREATE INDEX sessions_by_time ON sessions (updated_at, id);
CREATE INDEX sessions_by_user ON sessions (user, updated_at, id);

-- In order of arrival, so that writing one never moves another. A chunk may take several rows.
CREATE TABLE chunks (
    session    INTEGER NOT NULL,
    last_seq   INTEGER NOT NULL,
    -- How much of the chunk follows this piece.
    bytes_left INTEGER NOT NULL,
    piece      BLOB NOT NULL
);
CREATE INDEX chunks_by_session ON chunks (session, last_seq);

CREATE TABLE runs (
    id          TEXT PRIMARY KEY,
    session     INTEGER NOT NULL,
    user        TEXT NOT NULL,
    agent       TEXT NOT NULL,
    status      TEXT NOT NULL,
    attended    INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    first_seq   INTEGER NOT NULL,
    last_seq    INTEGER NOT NULL,
    deadline    INTEGER,
    unannounced INTEGER NOT NULL,
    -- The session's owner while the run is running, so that one index answers the search for orphans.
    owner       INTEGER
) WITHOUT ROWID;
CREATE INDEX runs_by_session ON runs (session, id);
CREATE INDEX runs_by_user ON runs (user, id);
CREATE INDEX runs_by_status ON runs (status, id, user, attended, owner) WHERE status != 'completed';
CREATE INDEX runs_by_deadline ON runs (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX runs_unannounced ON runs (id) WHERE unannounced;

CREATE TABLE idempotency_keys (
    user    TEXT NOT NULL,
    key     TEXT NOT NULL,
    request TEXT NOT NULL,
    run     TEXT NOT NULL,
    session INTEGER NOT NULL,
    PRIMARY KEY (user, key)
) WITHOUT ROWID;
CREATE INDEX idempotency_keys_by_session ON idempotency_keys (session);

-- An id is never used again, so removing a letter twice cannot remove another.
CREATE TABLE letters (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    letter  TEXT NOT NULL
);

CREATE TABLE prefixes (
    hash   TEXT NOT NULL UNIQUE,
    prefix TEXT NOT NULL
);

CREATE TABLE grants (
    user        TEXT NOT NULL,
    tool        TEXT NOT NULL,
    prefix      TEXT NOT NULL,
    by_operator INTEGER NOT NULL,
    PRIMARY KEY (user, tool, prefix)
) WITHOUT ROWID;

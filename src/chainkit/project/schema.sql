-- A change to this file requires a new format version and a migration in database.py.

-- Project-level key-value data, such as a custom lexicon.
CREATE TABLE property (
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL
);

-- The metadata of imported files, so that exports keep their attribution.
CREATE TABLE credit (
    id INTEGER PRIMARY KEY,
    metadata BLOB NOT NULL UNIQUE
);

-- Append-only. `record` is the whole submission as JSON, and the other columns index it.
CREATE TABLE submission (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    form TEXT NOT NULL,
    folded_form TEXT NOT NULL,
    round INTEGER NOT NULL,
    made_at INTEGER NOT NULL,
    digest TEXT NOT NULL,
    credit INTEGER REFERENCES credit,
    record BLOB NOT NULL
);
CREATE INDEX submission_by_source ON submission (source, round, form, made_at, uid);
CREATE INDEX submission_by_word ON submission (folded_form);

-- Unsubmitted annotations. `stamp` changes on each save, which detects concurrent edits.
CREATE TABLE draft (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    annotator TEXT NOT NULL,
    form TEXT NOT NULL,
    round INTEGER NOT NULL,
    position INTEGER NOT NULL,
    seconds REAL NOT NULL,
    stamp INTEGER NOT NULL
);
CREATE INDEX draft_by_word ON draft (annotator, form, round);

CREATE TABLE draft_step (
    draft INTEGER NOT NULL REFERENCES draft ON DELETE CASCADE,
    position INTEGER NOT NULL,
    step BLOB NOT NULL,
    PRIMARY KEY (draft, position)
);

-- The view log: which user has viewed which source's reading of a word.
CREATE TABLE sighting (
    viewer TEXT NOT NULL,
    form TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (viewer, form, source)
) WITHOUT ROWID;

-- Batch metadata. It stays in the lead's project.
CREATE TABLE batch (
    name TEXT PRIMARY KEY,
    record BLOB NOT NULL
);

-- One annotator's part of a batch. A hand-out includes no other data about the batch.
CREATE TABLE assignment (
    batch TEXT NOT NULL,
    annotator TEXT NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (annotator, batch)
);

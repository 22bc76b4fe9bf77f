-- Increment lexicon.FORMAT_VERSION whenever this schema or the stored content changes.

-- Ids start at 0, in the order of `plain`: the search key, without case or accents.
CREATE TABLE word (
    id INTEGER PRIMARY KEY,
    form TEXT NOT NULL,
    plain TEXT NOT NULL
);

-- id = 256 * word id + the 1-based sense number.
CREATE TABLE sense (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    synset TEXT,
    tag_count INTEGER NOT NULL,
    definition TEXT NOT NULL
);

CREATE TABLE synset (
    name TEXT NOT NULL,
    record BLOB NOT NULL
);

CREATE TABLE irregular (
    inflected TEXT NOT NULL,
    form TEXT NOT NULL,
    PRIMARY KEY (inflected, form)
) WITHOUT ROWID;

-- All words in one record, which loads much faster than one row per word.
CREATE TABLE word_list (record BLOB NOT NULL);

-- rowid is the sense id. The text is pre-tokenized, and the ascii tokenizer preserves its terms.
CREATE VIRTUAL TABLE definition USING fts5 (
    terms, content = '', columnsize = 0, detail = none, prefix = 3, tokenize = ascii
);

-- Version 1. docs/library.md describes it.

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    tags TEXT NOT NULL,
    covers TEXT NOT NULL,
    digest TEXT NOT NULL,
    first_section INTEGER NOT NULL,
    section_count INTEGER NOT NULL
) STRICT;

CREATE TABLE sections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;

CREATE VIRTUAL TABLE terms USING fts5(
    tokens, content='', contentless_delete=1, detail=none, tokenize="ascii tokenchars '._'"
);
CREATE VIRTUAL TABLE term_counts USING fts5vocab(terms, row);
CREATE VIRTUAL TABLE term_sections USING fts5vocab(terms, instance);

CREATE TABLE vector_signs (
    first_section INTEGER PRIMARY KEY,
    model TEXT NOT NULL,
    signs BLOB NOT NULL
) STRICT;

CREATE TABLE vectors (
    section INTEGER PRIMARY KEY,
    levels BLOB NOT NULL
) STRICT;

CREATE TABLE errors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    slug TEXT NOT NULL UNIQUE,
    title TEXT NOT NULL,
    code TEXT NOT NULL,
    stack TEXT NOT NULL,
    message TEXT NOT NULL,
    cause TEXT NOT NULL,
    solution TEXT NOT NULL
) STRICT;

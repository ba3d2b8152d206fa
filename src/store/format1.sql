-- Format 1. A later format is a further file in MIGRATIONS; a released file never changes.

-- A client's lasting place in a project.
CREATE TABLE seats (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    project  TEXT NOT NULL,
    client   TEXT NOT NULL,
    name     TEXT,             -- set by :session
    holder   TEXT,             -- JSON: the process or HTTP session that took it last
    selected TEXT,             -- JSON: the REPL that it evaluates in
    used_at  INTEGER NOT NULL  -- milliseconds since 1970
);

CREATE TABLE repls (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    name    TEXT NOT NULL,
    host    TEXT,              -- of an attached REPL; a managed one has the folder repls/<id>
    port    INTEGER,
    UNIQUE (project, name)
);

-- The nREPL session that a seat has in a REPL.
CREATE TABLE links (
    seat    INTEGER NOT NULL REFERENCES seats ON DELETE CASCADE,
    repl    INTEGER NOT NULL REFERENCES repls ON DELETE CASCADE,
    lane    TEXT NOT NULL,     -- what it is for; or its own id, for one that runs in the background
    session TEXT NOT NULL,
    ns      TEXT,
    pid     INTEGER,
    PRIMARY KEY (seat, repl, lane)
);

-- Every Mcp-Session-Id that we issued, so that it outlives the daemon.
CREATE TABLE http_sessions (
    id         TEXT PRIMARY KEY,
    initialize TEXT NOT NULL,  -- JSON: the client's initialize parameters
    root       TEXT,           -- the folder that its roots named
    used_at    INTEGER NOT NULL
);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
);

-- What `clj-mcp trust` approved in a project's config file.
CREATE TABLE trust (
    file   TEXT NOT NULL,
    digest BLOB NOT NULL,      -- SHA-256 of one setting and its effect
    PRIMARY KEY (file, digest)
) WITHOUT ROWID;

-- A project's scratch pad, one row for each top-level entry.
CREATE TABLE pad_entries (
    project TEXT NOT NULL,
    key     TEXT NOT NULL,     -- EDN
    value   TEXT NOT NULL,     -- EDN
    UNIQUE (project, key)
);

CREATE TABLE pads (
    project TEXT PRIMARY KEY,
    bytes   INTEGER NOT NULL   -- of all its keys and values
);

-- The files that a pad was loaded from or saved to, which it may therefore overwrite.
CREATE TABLE pad_files (
    project TEXT NOT NULL,
    file    TEXT NOT NULL,
    hash    BLOB NOT NULL,     -- of its text at that time
    PRIMARY KEY (project, file)
);

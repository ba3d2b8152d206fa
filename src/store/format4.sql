-- Format 4.

-- When the folder was made that an approval was given in, in nanoseconds. An earlier approval takes that at its next use.
ALTER TABLE trust ADD COLUMN birth INTEGER;

-- When the folder was made that each pad was last used in.
CREATE TABLE pad_folders (
    project TEXT PRIMARY KEY,
    birth   INTEGER NOT NULL
);

-- When the REPL was first found dead, in milliseconds since 1970.
ALTER TABLE repls ADD COLUMN dead_since INTEGER;

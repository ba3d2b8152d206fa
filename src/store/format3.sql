-- Format 3.

-- The managed REPLs that ended under a seat which has not yet been told, by their names.
CREATE TABLE losses (
    seat INTEGER NOT NULL REFERENCES seats ON DELETE CASCADE,
    name TEXT NOT NULL,
    PRIMARY KEY (seat, name)
) WITHOUT ROWID;

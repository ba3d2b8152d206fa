-- Format 2.

-- What :nrepl-env-type said that the REPL is.
ALTER TABLE repls ADD COLUMN dialect TEXT;

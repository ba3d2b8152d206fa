#!/usr/bin/env python3
"""Finds the commits that left a Clojure file unbalanced, for line_faults.py.

    mine_faults.py FOLDER GIT_DIR...

Each case is three files in FOLDER: the last balanced version, the broken one, and the next balanced one.
They are other people's code, so keep FOLDER outside the project.
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

DATA = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|;[^\n]*|\\.|#![^\n]*', re.DOTALL)
OTHER_BYTES = bytes(set(range(256)) - set(b'()[]{}"'))
# These folders hold code that is broken on purpose, or templates.
SKIPPED = re.compile(r"(^|/)(corpus|resources|test-resources|candidates)/")


def is_balanced(source: bytes) -> bool:
    left, shorter = None, DATA.sub(b"", source).translate(None, OTHER_BYTES)
    while shorter != left:
        left, shorter = shorter, shorter.replace(b"()", b"").replace(b"[]", b"").replace(b"{}", b"")
    return not left


def mine(git_dir: str, folder: Path) -> None:
    git = ["git", f"--git-dir={git_dir}"]
    options = ["log", "--all", "--raw", "--no-abbrev", "--no-renames", "--diff-merges=first-parent", "--format="]
    log = subprocess.run([*git, *options], check=True, capture_output=True, text=True, errors="replace").stdout
    earlier, later = defaultdict(list), defaultdict(list)
    for row in log.splitlines():
        fields, _, path = row.partition("\t")
        if path.endswith((".clj", ".cljc", ".cljs")) and not SKIPPED.search(path):
            old, new = fields.split()[2:4]
            if int(old, 16) and int(new, 16):
                earlier[new].append(old)
                later[old].append(new)
    reader = subprocess.Popen([*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def read(blob: str) -> bytes:
        reader.stdin.write(f"{blob}\n".encode())
        reader.stdin.flush()
        size = reader.stdout.readline().split()[-1]
        return b"" if size == b"missing" else reader.stdout.read(int(size) + 1)[:-1]

    broken = {blob for blob in dict.fromkeys([*earlier, *later]) if not is_balanced(read(blob))}
    for blob in sorted(broken):
        before, after = ([other for other in side[blob] if other not in broken] for side in (earlier, later))
        if before and after and b"\n<<<<<<< " not in read(blob):
            for name, version in ("before", before[-1]), ("broken", blob), ("fixed", after[-1]):
                (folder / f"{blob[:10]}.{name}.clj").write_bytes(read(version))
    print(f"{git_dir}: {len(broken)} unbalanced among {len({*earlier, *later})} versions", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for each in sys.argv[2:]:
        mine(each, Path(sys.argv[1]))

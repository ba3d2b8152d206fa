#!/usr/bin/env python3
"""Scores `clj-mcp repair` on faults that no change of closers can mend, and on real ones.

    line_faults.py CORPUS [--seed N] [--count N] [--history FOLDER] [--hook] -- COMMAND...

CORPUS is a folder of Clojure source. Each case breaks one top-level form of several lines, alone or in its file, and
counts only if that unbalances it. FOLDER comes from mine_faults.py. COMMAND gets files, and repairs them in place.
With --hook it is `clj-mcp hook`, and each case is written over its sound version, which repair then knows.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from mine_faults import is_balanced

TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|;[^\n]*|\\.[^\s,()\[\]{}";\\]*|[()\[\]{}]|[^\s,()\[\]{}";\\]+', re.DOTALL)
KINDS = ("lost", "doubled", "cut after a line", "cut in a line", "end of a line lost")


def forms(source: bytes) -> list[tuple[int, int]]:
    spans, depth, start = [], 0, 0
    for token in TOKEN.finditer(source):
        if token[0] in b"([{":
            start, depth = start if depth else token.start(), depth + 1
        elif token[0] in b")]}":
            depth -= 1
            spans += [] if depth else [(start, token.end())]
    return spans


def spoil(kind: str, form: bytes, rng: random.Random) -> bytes:
    lines = form.split(b"\n")
    at = rng.randrange(len(lines))
    above, line, below = lines[:at], lines[at], lines[at + 1 :]
    part = line[: rng.randint(0, len(line))]
    if kind in KINDS[3:] and not (part.strip() and line[len(part) :].strip(b")]} ")):
        return form
    kept = ([*above, *below], [*above, line, line, *below], above, [*above, part], [*above, part, *below])
    return b"\n".join(kept[KINDS.index(kind)])


def make_cases(corpus: Path, seed: int, count: int) -> list[tuple[str, str, bytes, bytes]]:
    sources = [path.read_bytes() for path in sorted(corpus.rglob("*.clj*")) if path.is_file()]
    places = []
    for source in filter(is_balanced, sources):
        spans = [(a, b) for a, b in forms(source) if b"\n" in source[a:b] and source[a - 1 : a] in b"\n"]
        # Neither the largest files nor the smallest may dominate.
        places += [(source, spans)] * min(len(spans), 20)
    rng, cases = random.Random(seed), []
    while len(cases) < count:
        kind, setting = KINDS[len(cases) % len(KINDS)], ("form", "file")[len(cases) // len(KINDS) % 2]
        source, spans = rng.choice(places)
        start, end = rng.choice(spans)
        form = spoil(kind, source[start:end], rng)
        head, tail = (source[:start], source[end:]) if setting == "file" else (b"", b"\n")
        if not is_balanced(form):
            broken = head + form + (b"\n" if kind.startswith("cut") else tail)
            cases.append((kind, setting, head + source[start:end] + tail, broken))
    return cases


def through_hook(command: list[str], path: Path, before: bytes, broken: bytes) -> bytes:
    path.write_bytes(before)
    write = {"file_path": str(path), "content": broken.decode(errors="replace")}
    event = json.dumps({"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": write})
    answer = subprocess.run(command, input=event, capture_output=True, text=True, check=True).stdout
    if not answer:
        # The write goes ahead as it is, which is no refusal.
        return b""
    repaired = json.loads(answer)["hookSpecificOutput"].get("updatedInput")
    return repaired["content"].encode() if repaired else broken


def run(options: argparse.Namespace, pairs: list[tuple[bytes, bytes]]) -> list[bytes]:
    command, texts = options.command, [broken for _, broken in pairs]
    with tempfile.TemporaryDirectory() as folder:
        if options.hook or not pairs:
            return [through_hook(command, Path(folder, "a.clj"), *pair) for pair in pairs]
        paths = [Path(folder, f"{index}.clj") for index in range(len(texts))]
        for path, text in zip(paths, texts):
            path.write_bytes(text)
        subprocess.run([*command, *paths], stdout=subprocess.DEVNULL, check=False)
        return [path.read_bytes() for path in paths]


def code_of(source: bytes) -> set[tuple[bytes, ...]]:
    return {tuple(it for it in TOKEN.findall(source[a:b]) if it[:1] != b";") for a, b in forms(source)}


def judge(broken: bytes, result: bytes, fixed: bytes) -> str:
    if result == broken:
        return "refused"
    pieces = re.split(rb"\n(?=\()", broken)
    changed = code_of(result).difference(*(code_of(piece) for piece in pieces if is_balanced(piece)))
    return "repaired as the author did" if changed <= code_of(fixed) else "repaired, and the author's form differs"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("command", nargs="+")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--history", type=Path)
    parser.add_argument("--hook", action="store_true")
    options = parser.parse_args()
    cases = make_cases(options.corpus, options.seed, options.count)
    made, refused = Counter(), Counter()
    for (kind, setting, _, text), result in zip(cases, run(options, [case[2:] for case in cases])):
        for key in (kind, setting), ("all", setting):
            made[key] += 1
            refused[key] += result == text
    print("| Refused | One form | Whole file |")
    for kind in (*KINDS, "all"):
        print(f"| {kind} |", *(f"{100 * refused[kind, it] / made[kind, it]:.1f} |" for it in ("form", "file")))
    paths = sorted(options.history.glob("*.broken.clj")) if options.history else []
    names = ("before", "broken", "fixed")
    versions = [[path.with_name(path.name.replace("broken", name)).read_bytes() for name in names] for path in paths]
    for path, (_, broken, fixed), result in zip(paths, versions, run(options, [it[:2] for it in versions])):
        print(path.name, judge(broken, result, fixed))


if __name__ == "__main__":
    main()

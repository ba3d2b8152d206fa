#!/usr/bin/env python3
"""Fits config/repair-weights.txt, and prints it. Needs numpy and scikit-learn.

    fit_signs.py CORPUS [--seed N] [--count N] -- cargo bench -q --bench bench -- repair-signs

CORPUS has one folder of Clojure source for each project. Half of the cases are slips of closers, and half are the
faults of line_faults.py. Boosted trees propose rules, and a logistic regression keeps and weighs the useful ones.
"""

import argparse
import random
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy
from line_faults import KINDS, TOKEN, forms, spoil
from mine_faults import is_balanced
from scipy.sparse import csc_matrix
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

HEADER = """\
# Weighs the signs that unbalanced code has lost a line or was cut off, and is not just short of a closer.
#
# A row has a weight, and the signs that must all be there for it to count; `!` marks one that must be absent. If the
# weights add up to more than 0, repair is refused. src/syntax/repair/signs.rs says what each sign is.
# tests/bench/fit_signs.py writes this file, and docs/repair.md gives its corpus.
"""
# The signs may refuse this share of the slips that would have been restored.
SLIPS_REFUSED = 0.007
# A sign must occur in this many projects, so that no rule learns the habits of one.
MIN_PROJECTS = 12
CLOSERS = (b")", b"]", b"}")


def slip(form: bytes, rng: random.Random) -> bytes:
    places = [token.start() for token in TOKEN.finditer(form) if token[0] in CLOSERS]
    last_run = len(form) - len(form.rstrip(b")]} \n"))
    inner = [at for at in places if at < len(form) - last_run]
    line_ends = [at for at in inner if form[at:].lstrip(b")]} ")[:1] in b"\n;"]
    kind, count = rng.randrange(7), rng.randint(1, 3)
    if kind == 0:
        return form[: places[-min(count, len(places) - len(inner))]]
    if kind == 1:
        return form + b")" * count
    at = rng.choice({2: line_ends, 3: line_ends, 4: inner}.get(kind, places) or places)
    closer = form[at : at + 1]
    wrong = {3: closer + rng.choice([closer, b")"]), 5: rng.choice(CLOSERS)}.get(kind, b"")
    if kind == 6:
        return form[:at] + form[at : at + 2][::-1] + form[at + 2 :] if form[at + 1 : at + 2] in CLOSERS else form
    return form[:at] + wrong + form[at + 1 :]


def words(text: bytes) -> list[bytes]:
    return [token for token in TOKEN.findall(text) if token[:1] != b";"]


def make_cases(corpus: Path, rng: random.Random, count: int) -> list[tuple[str, str, str, bytes, bytes]]:
    """Gives each case's project, kind and setting, its sound text and its broken one."""
    places = []
    for path in sorted(path for path in corpus.rglob("*.clj*") if path.is_file()):
        source = path.read_bytes()
        spans = [(a, b) for a, b in forms(source) if b"\n" in source[a:b] and source[a - 1 : a] in b"\n"]
        if is_balanced(source) and b"\0" not in source:
            places += [(path.relative_to(corpus).parts[0], source, spans)] * min(len(spans), 20)
    cases = []
    while len(cases) < count:
        kind = "slip" if len(cases) % 2 else KINDS[len(cases) // 2 % len(KINDS)]
        setting = "file" if len(cases) // 10 % 5 == 0 else "form"
        project, source, spans = rng.choice(places)
        start, end = rng.choice(spans)
        form = slip(source[start:end], rng) if kind == "slip" else spoil(kind, source[start:end], rng)
        if kind == "slip" and rng.random() < 0.12 and not is_balanced(form) and form[-1:] in CLOSERS:
            form = slip(form, rng)
        head, tail = (source[:start], source[end:]) if setting == "file" else (b"", b"\n")
        if not is_balanced(form):
            broken = head + form + (b"\n" if kind.startswith("cut") else tail)
            cases.append((project, kind, setting, head + source[start:end] + tail, broken))
    return cases


def make_short_cases(corpus: Path, rng: random.Random, count: int) -> list[tuple[str, str, str, bytes, bytes]]:
    """Gives cases in forms of one line and in short_forms.clj. Mostly their last closers are missing, as in real use."""

    def forms_of(path: Path) -> list[bytes]:
        source = path.read_bytes()
        whole = [source[a:b] for a, b in forms(source) if source[a - 1 : a] in b"\n"]
        return whole if is_balanced(source) and b"\0" not in source else []

    short = forms_of(Path(__file__).with_name("short_forms.clj"))
    paths = sorted(path for path in corpus.rglob("*.clj*") if path.is_file())
    one_line = [form for path in paths for form in forms_of(path)[:30] if b"\n" not in form]
    cases = []
    while len(cases) < count:
        sound = rng.choice(short if rng.random() < 0.75 else one_line)
        kind = rng.choice(KINDS) if b"\n" in sound and rng.random() < 0.25 else "slip"
        if kind != "slip":
            form = spoil(kind, sound, rng)
        else:
            form = sound[:-1] if rng.random() < 0.5 else slip(sound, rng)
        gap = rng.choice([b"\n", b"\n\n"])
        head = b"".join(other + gap for other in rng.sample(short, rng.choice([0, 0, 1, 2, 3])))
        tail = b"".join(gap + other for other in rng.sample(short, rng.choice([0, 0, 1, 2]))) + b"\n"
        if not is_balanced(form):
            broken = head + form + (b"\n" if kind.startswith("cut") else tail)
            texts = [head + sound + tail, broken]
            if kind == "slip" and rng.random() < 0.04:
                texts = [b"".join(b"  " + line for line in text.splitlines(keepends=True)) for text in texts]
            cases.append(("short", kind, "short", *texts))
    return cases


def observe(command: list[str], cases: list) -> list[tuple[str, str, str, set[str], bool]]:
    """Gives the cases that only the signs can refuse, with their signs, and whether the repair is wrong."""
    texts = b"".join(case[4] + b"\0" for case in cases)
    answers = subprocess.run(command, input=texts, stdout=subprocess.PIPE, check=True).stdout.split(b"\0")
    rows = []
    for (project, kind, setting, sound, _), signs, repaired in zip(cases, answers[::2], answers[1::2]):
        if repaired and b"\n" not in signs:
            is_wrong = repaired != sound and words(repaired) != words(sound)
            rows.append((project, kind, setting, set(signs.decode().split()), is_wrong))
    return rows


def propose(table: numpy.ndarray, labels: numpy.ndarray) -> list[tuple[tuple[int, bool], ...]]:
    boosted = GradientBoostingClassifier(
        n_estimators=400, max_depth=4, learning_rate=0.12, max_features=40, min_samples_leaf=20, subsample=0.5, random_state=0
    )
    rules = {((column, True),) for column in range(table.shape[1])}
    for (tree,) in boosted.fit(table, labels).estimators_:
        nodes, pending = tree.tree_, [(0, ())]
        for node, conditions in pending:
            rules.add(tuple(sorted(conditions)))
            if nodes.children_left[node] >= 0:
                pending.append((nodes.children_left[node], (*conditions, (nodes.feature[node], False))))
                pending.append((nodes.children_right[node], (*conditions, (nodes.feature[node], True))))
    return sorted((rule for rule in rules if any(is_there for _, is_there in rule)), key=lambda rule: (len(rule), rule))


def fit(rows: list, strength: float = 0.15) -> list[tuple[int, list[str]]]:
    # src/syntax/repair/verdict.rs refuses these whatever the weights say.
    rows = [row for row in rows if not {"spare", "rest-stands-alone"} <= row[3]]
    projects = defaultdict(set)
    for project, _, _, signs, _ in rows:
        for sign in signs:
            projects[sign].add(project)
    names = sorted(sign for sign, seen in projects.items() if len(seen) >= MIN_PROJECTS and sign != "always")
    table = numpy.asfortranarray([[name in row[3] for name in names] for row in rows])
    labels = numpy.array([row[4] for row in rows])
    columns = {}
    for rule in propose(table, labels):
        column = numpy.logical_and.reduce([table[:, at] == is_there for at, is_there in rule])
        columns.setdefault(column.tobytes(), (rule, numpy.flatnonzero(column)))
    rules, members = zip(*(it for it in columns.values() if len(it[1]) < len(rows) / 4 or len(it[0]) == 1))
    starts = numpy.cumsum([0, *map(len, members)])
    matrix = csc_matrix((numpy.ones(starts[-1]), numpy.concatenate(members), starts), (len(rows), len(rules)))
    model = LogisticRegression(l1_ratio=1, C=strength, solver="liblinear", tol=1e-3, random_state=0).fit(matrix, labels)
    weights = numpy.round(model.coef_[0] * 10).astype(int)
    sound = [score for score, row in zip(matrix @ weights, rows) if row[1] == "slip" and row[2] != "short" and not row[4]]
    fitted = [(-int(numpy.quantile(sound, 1 - SLIPS_REFUSED)), ["always"])]
    for weight, rule in zip(weights, rules):
        fitted += [(int(weight), [("" if is_there else "!") + names[at] for at, is_there in rule])] * bool(weight)
    return fitted


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("command", nargs="+")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--count", type=int, default=120_000)
    options = parser.parse_args()
    cases = make_cases(options.corpus, random.Random(options.seed), options.count)
    cases += make_short_cases(options.corpus, random.Random(options.seed), options.count // 8)
    rows = observe(options.command, cases)
    print(HEADER, *(f"{weight:4} {' '.join(signs)}\n" for weight, signs in fit(rows)), sep="", end="")


if __name__ == "__main__":
    main()

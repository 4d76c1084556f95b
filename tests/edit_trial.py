"""Holds `check` against real dbt, on generated edits: `python -m edit_trial [EDITS] [SEED] [PROJECT]`."""

import hashlib
import os
import random
import re
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from rootcase.errors import UserError
from rootcase.scenarios.benchmark import package
from rootcase.scenarios.injector.bench import Bench, DbtError, options_for, start_history
from rootcase.scenarios.injector.subjects import bundled
from rootcase.starter.actions import Actions

# Each is a pattern and what takes the place of one match. Only dbt's run says which are harmless.
SQL = [
    (r"\bleft join\b", "join"),
    (r"\b(inner )?join\b(?<!left join)", "left join"),
    (r" \* (?=[\w(])", " + "),
    (r" \+ ", " - "),
    (r" - ", " + "),
    (r"\bsum\(", "max("),
    (r"\bcount\(\*\)", "2 * count(*)"),
    (r"(?<=[ (])\d+\b(?![.'])", r"1\g<0>"),
    (r" (=|>|<|>=|<=) (?=[\w'(])", " <> "),
    (r" = (?=\w+\.)", " >= 1 + "),
    (r"\bas (\w+),", r"as \1_2,"),
    (r"\b(\w+)\.(\w+),\n", r"\1.\2_typo,\n"),
    (r"\b(\w+)\.(\w+),\n", r"nullif(\1.\2, \1.\2) as \2,\n"),
    (r"\b(\w+)\.(\w+),\n", r"cast(cast(\1.\2 as text) || 'x' as int) as \2,\n"),
    (r"\n +and [^\n(){}]+", ""),
    (r"\n(where|qualify) [^\n{}]+\n*\Z", "\n"),
    (r"'(\w+)'(?![,)]? ?['){])", r"'\1s'"),
    (r"(?s)\A(\{\{ config[^\n]*\n)?(.*)", r"\1select * from (\2\n) as a union all select * from (\2\n) as b"),
    (r"(?s)\A(\{\{ config[^\n]*\n)?(.*)", r"\1select * from (\2\n) as tidied"),
    (r"(?s)\A(\{\{ config[^\n]*\n)?(.*)", r"\1select *, 1 as added from (\2\n) as wider"),
    (r"\nfrom ", "\n-- A remark.\nfrom "),
]
OTHER = {
    ".csv": [(r"\n[^\n]+", ""), (r"\n[^\n]+", r"\g<0>\g<0>"), (r"(?<=,)\d+(?=[,\n])", r"\g<0>0")],
    ".yml": [(r"\bnot_null\b(?!:)", "unique"), (r"\bunique\b(?!:)", "not_null"), (r"(?<=: )\d+\b", "1")],
}


def draw(chance, root):
    """One or two changes to one file."""
    suffix = chance.choices([".sql", ".csv", ".yml"], [8, 1, 1])[0]
    files = [
        each
        for each in sorted(root.rglob(f"*{suffix}"))
        if each.relative_to(root).parts[0] in ("models", "macros", "seeds", "tests", "dbt_project.yml")
    ]
    if not files:
        return None
    file = chance.choice(files)
    before = text = file.read_text()
    for _ in range(chance.choice([1, 1, 2])):
        ways = [
            (found, new) for old, new in OTHER.get(suffix, SQL) if (found := list(re.finditer(old, text)))
        ]
        if ways:
            matches, new = chance.choice(ways)
            match = chance.choice(matches)
            text = text[: match.start()] + match.expand(new) + text[match.end() :]
    return (file, text) if text != before else None


def digest(root):
    return [hashlib.sha256(each.read_bytes()).hexdigest() for each in sorted(root.glob("*.duckdb*"))]


def trial(name, create, edits, seed, folder):
    chance, tally, left = (
        random.Random(f"{name}{seed}"),
        Counter(),
        {True: edits // 2, False: edits - edits // 2},
    )
    with closing(Bench(root := folder / "project")) as bench:
        create(bench)
        bench.build_green("at first")
        bench.dbt("build")
        start_history(root)
        healthy = bench.save(folder / "healthy")
        while any(left.values()):
            bench.restore(healthy)
            if not (edit := draw(chance, root)):
                continue
            edit[0].write_text(edit[1])
            try:
                failed = {*bench.dbt("seed" if edit[0].suffix == ".csv" else "run")}
                failed |= {*(bench.dbt("run") if edit[0].suffix == ".csv" else ()), *bench.dbt("test")}
            except DbtError:
                continue
            if not left[bool(failed)]:
                continue
            left[bool(failed)] -= 1
            bench.restore(healthy)
            edit[0].write_text(edit[1])
            before = digest(root)
            try:
                preview = Actions(root).check(options_for(root))
                said, kinds = (
                    set(preview.would_fail),
                    ["partly replayed"] * bool(preview.not_replayed and not failed),
                )
            except UserError as error:
                said, kinds = {str(error)}, ["refused"]
            tally.update(
                ["equal" if said == failed else "different", *kinds, *["written"] * (digest(root) != before)]
            )
            if said != failed:
                print(
                    f"{name} {edit[0].relative_to(root)}: missed {failed - said}, and added {said - failed}"
                )
                print(os.popen(f"git -C {root} diff -U0").read(), flush=True)
    return tally


def main(edits=100, seed=1, only=None):
    projects = {each.name: each.create for each in bundled()} | {
        "package": lambda bench: package.create(bench.folder)
    }
    total = Counter()
    for index, (name, create) in enumerate(projects.items()):
        if only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                share = 2 * len(range(index, int(edits) // 2, len(projects)))
                total += (found := trial(name, create, share, seed, Path(folder)))
            print(name, dict(found), flush=True)
    return bool(total["different"] or total["written"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

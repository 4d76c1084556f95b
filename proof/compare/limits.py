"""A test that sound data fails: it compares floats exactly, its limit is outgrown, or it is new."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise

from sqlglot import TokenType, exp, tokenize
from sqlglot.errors import SqlglotError

from rootcase.cases.wording import count, listed
from rootcase.proof.change import Change, Detail, History, Repair, Strength
from rootcase.proof.compare.scene import Scene
from rootcase.proof.tables.fields import family_of
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import tree

MAX_LIMITS = 6
TOLERANCE = 1e-9
"""Of a value's size. Floats err by a millionth of that, and no amount is kept to so many digits."""
_BEFORE_A_LIMIT = {
    TokenType.GT,
    TokenType.GTE,
    TokenType.LT,
    TokenType.LTE,
    TokenType.AND,
    TokenType.BETWEEN,
    TokenType.DATE,
}
_LIST_OF_TIMES = re.compile(r"\bnot\s+in\s*\(\s*(\w+\s*)?'\d{4}-", re.IGNORECASE)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)


def rounding(scene: Scene) -> Iterator[Change]:
    """Each comparison in a filter of the test is tried with sides that are all but equal taken as equal."""
    test, inquiry = scene.test, scene.inquiry
    models = (inquiry.project.nodes[asset] for asset in scene.reads)
    types = [
        each
        for node in models
        if node.relation
        for each in (inquiry.session.warehouse.columns(node.relation) or {}).items()
    ]
    if test is None or not any(kind in ("DOUBLE", "FLOAT") for _, kind in types):
        return
    numbers = {name.lower() for name, kind in types if family_of(kind) == "number"}
    others = {name.lower() for name, _ in types} - numbers
    for step in (step for step in scene.trace.visited if step.owner == test.id):
        for index, written in enumerate(_comparisons(step.query)[:MAX_LIMITS]):
            sides = (written.this, written.expression)
            if any(isinstance(side, exp.Column) and side.name.lower() in others for side in sides):
                continue
            changed = step.query.copy()
            found = _comparisons(changed)[index]
            left, right = found.this.copy(), found.expression.copy()
            near = tree("abs({0} - {1}) <= {2} * greatest(abs({0}), 1)", left, right, TOLERANCE)
            found.set("this", tree("CASE WHEN {} THEN {} ELSE {} END", near, right.copy(), left.copy()))
            template = Template.of(scene.trace.steps.rewritten(step, changed), test, inquiry.project)
            probe = Repair("with a tolerance for rounding", code={test.id: template})
            if inquiry.replayer.run(scene.subject, [probe]).passes:
                names = [each.name for each in written.find_all(exp.Column)]
                shown = written.copy()
                for each in list(shown.find_all(exp.Column)):
                    each.replace(exp.column(each.name, each.table if names.count(each.name) > 1 else None))
                assumed = f"The test {test.name} compares floating-point numbers exactly"
                yield Change(
                    test.id,
                    None,
                    "rounding",
                    f"{assumed}, in `{shown.sql(inquiry.project.dialect)}`, and the two sides differ "
                    "only by rounding",
                    f"Compare with a tolerance in {test.path}, or compute in a decimal type.",
                    History(
                        Strength.PAST,
                        "In every failing row the difference is under a billionth of the value.",
                    ),
                    Detail.DEFINITION,
                    rows=inquiry.replayer.run(scene.subject).rows,
                    probe=probe,
                    may_be_right=True,
                    assumption=f"{assumed}.",
                )
                return


def _comparisons(query: exp.Query) -> list[exp.Expr]:
    """Not those of a subquery, which match rows."""
    filters = (
        []
        if query.find_ancestor(exp.Exists, exp.In)
        else [each for part in ("where", "having") if (each := query.args.get(part))]
    )
    found = (each for part in filters for each in part.find_all(*_COMPARISONS))
    own = (each for each in found if each.parent_select is query)
    return [each for each in own if not (each.this.is_string or each.expression.is_string)]


def widened(scene: Scene) -> tuple[str, str, Repair] | None:
    """The constant in the test that the data has passed, one that it has not, and the test with that."""
    if (test := scene.test) is None:
        return None
    for limit, wider, sql in _other_limits(test, scene.inquiry.project.dialect):
        probe = Repair(
            f"with the limit moved to {wider}", code={test.id: Template.of(sql, test, scene.inquiry.project)}
        )
        if scene.inquiry.replayer.run(scene.subject, [probe]).passes:
            return limit, wider, probe
    return None


def _listed(scene: Scene) -> tuple[str, str, Repair] | None:
    """A fixed list of times, which no measure takes for a category."""
    return ("", "", scene.older_rows) if scene.test and _LIST_OF_TIMES.search(scene.test.sql or "") else None


def outgrown(scene: Scene) -> Iterator[Change]:
    test, older = scene.test, scene.older_rows
    if (
        test
        and older.rows
        and scene.inquiry.replayer.run(scene.subject, [older]).passes
        and (found := widened(scene) or _listed(scene))
    ):
        limit, wider, probe = found
        grown = [
            f"{count(rows, 'row')} of {past.table.label}"
            for asset, past in scene.pasts.items()
            if asset in older.rows
            and past.new_rows
            and (rows := past.table.count([past.new_rows.sql], f"new rows in {past.table.label}")[0])
        ]
        yield Change(
            test.id,
            None,
            "outgrown_check",
            f"The data has passed the {f'limit of {limit}' if limit else 'list of values'} in the "
            f"test {test.name}",
            f"If the new rows are right, widen the test in {test.path}.",
            History(Strength.NONE, "The test passes on the older rows."),
            Detail.CHECK,
            note=f"It passes without the newest {listed(grown)}." if grown else "",
            probe=probe,
            blunt=True,
            may_be_right=True,
            assumption=f"The test {test.name} assumes that the data stays within {limit or 'its list'}.",
            facts={"limit": limit, "wider": wider} if limit else {},
        )


def added(scene: Scene) -> Iterator[Change]:
    """A test that the healthy build did not have, and that its rows would have failed."""
    test, baseline = scene.test, scene.inquiry.baseline
    parents = [baseline.get(parent) for parent in test.parents] if test else []
    if test is None or not parents or not all(parents) or baseline.get(test.id):
        return
    known = any(test.id in healthy.code.tests for healthy in parents if healthy and healthy.code)
    if not known and scene.inquiry.replayer.run(scene.subject, [scene.older_rows]).rows:
        nothing = Template.of("SELECT 1 WHERE FALSE", test, scene.inquiry.project)
        yield Change(
            test.id,
            None,
            "check_change",
            f"The test {test.name} is new, and the older rows fail it too",
            f"Correct the test in {test.path}, or the data if the new rule is meant.",
            History(Strength.BASELINE, "The last healthy build had no such test."),
            Detail.DEFINITION,
            focus=1.0,
            probe=Repair("with the test taken out", code={test.id: nothing}),
            doubt="Only a person can say whether the new rule is right.",
        )


def _other_limits(test: Node, dialect: str) -> list[tuple[str, str, str]]:
    """Each constant that the test compares with, another, and the SQL with that in its place."""
    sql, found = test.sql or "", []
    try:
        tokens = [
            token
            for before, token in pairwise(tokenize(sql, dialect))
            if before.token_type in _BEFORE_A_LIMIT
        ]
    except SqlglotError:
        return []
    for factor in (2, 0.5, 10):
        for token in tokens[-MAX_LIMITS:]:
            if (
                token.token_type == TokenType.NUMBER
                and re.fullmatch(r"[\d.]+", token.text)
                and float(token.text) not in (0, 1)
            ):
                wider = text = f"{float(token.text) * factor:.12g}"
            elif (
                factor == 2
                and token.token_type == TokenType.STRING
                and re.fullmatch(r"[12]\d{3}-(0\d|1[0-2])-[0-3]\d", token.text)
            ):
                wider = str(date(int(token.text[:4]), 12, 31) + timedelta(days=365))
                text = f"'{wider}'"
            else:
                continue
            found.append((token.text, wider, sql[: token.start] + text + sql[token.end + 1 :]))
    return found

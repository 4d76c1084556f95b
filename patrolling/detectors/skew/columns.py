"""A column that is no longer distributed as it was when a model was trained."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate

from rootcase.cases.models.alarm import Alarm, Unchecked
from rootcase.cases.models.finding import Invariant
from rootcase.cases.scrub import scrub
from rootcase.config.patrol import DEFAULTS
from rootcase.patrolling.detectors.skew.divergence import Bins, by_chance, common_bins
from rootcase.patrolling.series import Profiled, Series
from rootcase.proof.invariants import rules
from rootcase.proof.metadata.suspect import when
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.text import ident, literal

SOON_AFTER = timedelta(days=2)
"""A profile taken this soon after training stands in when there is none from before."""
MAX_VALUE_LENGTH = 60
_IDENTIFIER = re.compile(r"(^|[_ ])(id|uuid|guid|no|nr|num|number|code|sk|pk|ref|sku)$|key$|^id_", re.I)


def names_an_identifier(column: str) -> bool:
    """A catalog's profile says nothing of joins, so the name is all there is to go by."""
    return bool(_IDENTIFIER.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)))


def detect(
    series: Series,
    trained_at: datetime | None,
    columns: Collection[str] | None = None,
    *,
    psi: float = DEFAULTS.psi,
    min_rows: int = DEFAULTS.min_rows,
    private: Callable[[str], bool] = lambda _: True,
    node: Node | None = None,
) -> Iterator[Alarm | Unchecked]:
    """With no `columns`, all that were profiled but identifiers. The caller adds the models.

    A value is quoted only from a column that `private` clears. With the `node`, an alarm has an invariant.
    """

    def unchecked(why: str, column: str | None = None) -> Unchecked:
        subject = f"{series.name}.{column}" if column else series.name
        reason = f"Skew in {subject} could not be checked: {why}."
        return Unchecked(detector="skew", origin=series.urn, column=column, reason=reason)

    pair = _pair(series.profiles, trained_at)
    if isinstance(pair, str):
        yield unchecked(pair)
        return
    if columns is None:
        columns = [name for name in pair[0].columns if not names_an_identifier(name)]
    for column in sorted({name.lower() for name in columns}):
        pair = _pair([each for each in series.profiles if column in each.columns], trained_at)
        if isinstance(pair, str):
            yield unchecked(pair, column)
            continue
        compared, gap = _compare(*pair, column, min_rows)
        if shifted := [bins for bins, chance in compared if bins.psi > psi + chance]:
            bins = max(shifted, key=lambda each: each.psi)
            yield _alarm(series, column, pair, bins, psi, private(column), node)
        elif gap:
            yield unchecked(gap, column)


def _pair(profiles: Sequence[Profiled], trained_at: datetime | None) -> tuple[Profiled, Profiled] | str:
    """The profile from training time and the latest, or why there are not two."""
    if not profiles:
        return "it has no profile"
    if trained_at is None:
        return "the catalog does not say when the model was trained"
    first, latest = profiles[0], profiles[-1]
    then = next((each for each in reversed(profiles) if each.at <= trained_at), first)
    if then.at > trained_at + SOON_AFTER:
        return "it has no profile from the time of training"
    return "it has not been profiled since training" if then is latest else (then, latest)


def _compare(
    then: Profiled, now: Profiled, column: str, min_rows: int
) -> tuple[list[tuple[Bins, float]], str | None]:
    """Each comparison with the PSI that chance could give it, and why the values were not compared."""
    old, new = then.columns[column], now.columns[column]
    rows = [_rows(profile, column) for profile in (then, now)]
    if min(rows) < max(min_rows, 1):
        return [], f"a profile covers fewer than {min_rows:,} rows, or does not say how many"
    found = []
    if old.nulls is not None and new.nulls is not None:
        nulls = Bins([old.nulls, 1 - old.nulls], [new.nulls, 1 - new.nulls], "null counts")
        found.append((nulls, by_chance(2, *rows)))
    filled = rows[0] * (1 - (old.nulls or 0)), rows[1] * (1 - (new.nulls or 0))
    if min(filled) < max(min_rows, 1):
        return found, f"a profile has fewer than {min_rows:,} values that are not null"
    bins = common_bins(old, new, filled)
    if bins is None:
        return found, "its profiles have no histogram, quantiles or value frequencies to compare"
    return [*found, (bins, by_chance(len(bins.before), *filled))], None


def _rows(profile: Profiled, column: str) -> float:
    found = profile.columns[column]
    counted = max(sum(found.frequencies.values()), sum(found.heights))
    return counted if profile.rows is None else profile.rows


def _alarm(
    series: Series,
    column: str,
    pair: tuple[Profiled, Profiled],
    bins: Bins,
    threshold: float,
    private: bool,
    node: Node | None,
) -> Alarm:
    moved = _most_moved(bins, ident(column), private)
    summary = (
        f"{series.name}.{column} has drifted from the training data: PSI {bins.psi:.2f} against a limit of "
        f"{threshold:g}, KL {bins.kl:.2f}, by its {bins.form} of {when(pair[0].at)} and {when(pair[1].at)}."
    )
    invariant = None
    if moved:
        words, test, old, new = moved
        summary += f" The share that is {words} went from {old:.0%} to {new:.0%}."
        if node and node.relation and "." not in column:
            invariant = _invariant(node, column, words, test, old, new)
    return Alarm(
        detector="skew",
        kind="skew",
        origin=series.urn,
        column=column,
        summary=summary,
        next_step=f"Find what changed in {series.name}.{column}. If the change is real, retrain.",
        severity="high" if bins.psi > 2.5 * threshold else "medium",
        invariant=invariant,
        figures={
            "psi": round(bins.psi, 4),
            "kl": round(bins.kl, 4),
            "threshold": threshold,
            "from": bins.form,
        },
    )


def _most_moved(bins: Bins, column: str, private: bool) -> tuple[str, str, float, float] | None:
    """The rows whose share changed most, in words and in SQL, with that share before and after."""
    if bins.form == "null counts":
        return "null", f"{column} IS NULL", bins.before[0], bins.after[0]
    if private:
        return None
    found = [
        (literal(value), f"lower(CAST({column} AS VARCHAR)) = {literal(value.lower())}", old, new)
        for value, old, new in zip(bins.values, bins.before, bins.after, strict=False)
        if len(value) <= MAX_VALUE_LENGTH and value.isprintable() and scrub(value) == value
    ] + [
        (f"at most {cut:.6g}", f"{column} <= {cut:.6g}", old, new)
        for cut, old, new in zip(bins.cuts, accumulate(bins.before), accumulate(bins.after), strict=False)
    ]
    return max(found, key=lambda each: abs(each[2] - each[3]), default=None)


def _invariant(node: Node, column: str, words: str, test: str, old: float, new: float) -> Invariant:
    """The bound lies halfway, so that the training data meets it and today's does not."""
    bound = round((old + new) / 2, 3)
    limit, broken = ("at most", ">") if new > old else ("at least", "<")
    among = "" if words == "null" else f" WHERE {ident(column)} IS NOT NULL"
    share = f"SELECT avg(CASE WHEN {test} THEN 1 ELSE 0 END) AS share FROM {rules.relation_sql(node)}{among}"
    statement = f"{node.label}.{column} is {words} in {limit} {bound:.1%} of rows"
    sql = f"SELECT share FROM ({share}) AS s WHERE share {broken} {bound}"
    return rules.custom(node, statement, sql, "learned", [column])

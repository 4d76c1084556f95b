"""Numbers and times that left their range, their partners, their fingerprints or their distribution."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from rootcase.proof.change import Change, Detail, History, Repair, Strength
from rootcase.proof.compare.matching import lags
from rootcase.proof.compare.partners import Partner
from rootcase.proof.compare.past import Excess, Flag, Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.compare.terms import MAX_COLUMNS, origins_of
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.locate import FEW_ROWS, locate
from rootcase.proof.tables.regions import DAY, EVERYWHERE
from rootcase.proof.tables.statistics import MIN_SAMPLE, distance, is_coarser, middle, shown, unusually_many
from rootcase.warehouse.sql.tree import TRUE, Expr, all_of, tree, unless
from rootcase.warehouse.turns import for_each

CERTAIN = 100.0
MIN_ID_GAP = 500
MIN_SHIFT = 1.2
"""In units of what chance explains. A slice's period was picked for being odd, so a little more is asked."""


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    table = past.table
    fields = [field for field in (*table.quantities, *table.times) if field in past.fields]
    ways = [*(_altered(past, field) for field in past.fields), _out_of_range(past, fields)]
    compared = scene.inquiry.compared(scene.check)
    for field in (field for field in fields if (table.id, field.column.lower()) in compared):
        ways.append(_disagreements(past, field))
        ways += [_piled_up(past, field)] if field.family == "number" else []
        ways += [_shifts(past, field)] if field.type != "DATE" else []
    yield from (change for found in for_each(list, ways) for change in found)


def _out_of_range(past: Past, fields: list[Field]) -> Iterator[Change]:
    flags = {
        f: Flag(flag, f, 0) for f in fields if _strays(past, f) and (flag := outside(past, f)) is not None
    }
    for field, found in zip(flags, past.excesses(list(flags.values()), "values out of range"), strict=True):
        if found:
            claim = f"{past.table.name(field)} lies outside the range that {past.words} had"
            if not _beyond_chance(past, field, found.rows):
                found = found._replace(history=found.history._replace(strength=Strength.CHRONIC))
            yield past.change(field, found, "out_of_range", claim, Detail.OUTLIERS)


def _strays(past: Past, field: Field) -> bool:
    stats, ends = past.table.stats(field), bounds(past, field)
    return ends is not None and not (
        stats.low is not None and stats.high is not None and ends[0] <= stats.low <= stats.high <= ends[1]
    )


def _beyond_chance(past: Past, field: Field, rows: int) -> bool:
    """New rows set a new record now and then, by a little."""
    table, healthy = past.table, past.then.rows if past.then else 1
    (far,) = table.count(
        [outside(past, field, margin=0.1) or TRUE], f"values far out of range in {table.label}"
    )
    return bool(far) or unusually_many(rows, max(rows, table.now.rows - healthy), min(0.5, 4 / healthy))


def bounds(past: Past, field: Field) -> tuple[float, float] | None:
    """What a healthy position lies between. Times and ids move on, so they get room above."""
    stats = past.before(field)
    if stats is None or stats.low is None or stats.high is None:
        return None
    if field.plain and field.integer and past.table.identifies(field):
        parents = [edge.far for edge in past.table.parents if edge.near.fields == (field,)]
        known = [stats, *(side.table.before(side.fields[0]) for side in parents)]
        high = max(each.high for each in known if each and each.high is not None)
        return min(stats.low, 1), high + max(2 * (high - stats.low), MIN_ID_GAP)
    if field.family == "number":
        return stats.low, stats.high
    low, high = stats.bulk or (stats.low, stats.high)
    return stats.low, max(stats.high, high + max(high - low, 30 * DAY))


def outside(past: Past, field: Field, value: Expr | None = None, margin: float = 0.0) -> Expr | None:
    """Flags a value beyond the healthy range, which is widened by a share of its width."""
    if (ends := bounds(past, field)) is None:
        return None
    room = margin * (ends[1] - ends[0])
    low = max(ends[0] / 10, ends[0] - room) if ends[0] >= 0 else ends[0] - room
    position = field.position if value is None else field.position_of(value)
    return tree(
        "{} NOT BETWEEN {} AND {}",
        position,
        low if margin else ends[0],
        ends[1] + room if margin else ends[1],
    )


def agreeing(past: Past, field: Field, rows: Expr) -> list[Partner]:
    """The partners that bear out nearly all of these rows that have one."""
    found = []
    for partner in past.partners(field):
        flags = [all_of([rows, tree("{} IS NOT NULL", partner.gap())]), all_of([rows, partner.disagrees()])]
        paired, wrong = past.table.count(flags, f"whether {partner.label} agrees")
        if paired and wrong <= 0.05 * paired:
            found.append(partner)
    return found


def left_behind(past: Past, field: Field) -> list[str]:
    """The numbers of other tables that used to follow from this one, and in the slice no longer do."""
    origin = origins_of(past.table, field)
    return [
        peer.table.name(theirs)
        for peer in past.peers.values()
        if peer is not past and peer.size
        for theirs in peer.table.quantities[:MAX_COLUMNS]
        for partner in peer.partners(theirs)
        if origin <= partner.term.origins
        and (found := peer.excesses([Flag(partner.disagrees(), theirs)], "disagreements")[0])
        and found.history.strength >= Strength.PAST
        and found.overlap >= 0.5
    ]


def sides(past: Past, partner: Partner) -> list[tuple[Past, Field]]:
    """The fields that the partner is computed from."""
    peers = [
        (past.peers[each.asset], each.column) for each in partner.term.origins if each.asset in past.peers
    ]
    return [
        (peer, f)
        for peer, name in peers
        for f in (*peer.table.quantities, *peer.table.times)
        if f.label.lower() == name
    ]


def is_outvoted(past: Past, partner: Partner, rows: Expr) -> bool:
    """Whether a third column takes the partner's side: by contradicting this field too, or by still agreeing
    with the partner in every row."""
    field = partner.field
    others = [each for each in past.partners(field) if not each.term.origins & partner.term.origins]
    total, *against = past.table.count(
        [rows, *(all_of([rows, each.disagrees()]) for each in others)], "whether other partners disagree too"
    )
    if any(2 * number > total for number in against):
        return True
    own = {(past.table.id, name.lower()) for name in (field.label, field.column)}
    for peer, theirs in sides(past, partner) if partner.term.single else ():
        for third in (each for each in peer.partners(theirs) if not own & each.term.origins):
            flags = [
                tree("{} IS NOT NULL", theirs.sql),
                tree("{} IS NOT NULL", third.gap()),
                third.disagrees(),
            ]
            filled, paired, wrong = peer.table.count(flags, f"whether {third.label} still agrees")
            # A band that is wider than this one's could hide the same shift.
            tight = (
                field.family == "number" or third.band[1] - third.band[0] <= partner.band[1] - partner.band[0]
            )
            if paired >= 0.9 * filled and not wrong and tight:
                return True
    return False


def _altered(past: Past, field: Field) -> Iterator[Change]:
    table, prints = past.table, past.table.fingerprints
    if (
        field.parsed
        or not prints
        or not (parts := past.altered(field))
        or any(f.path for f in table.fields if f.column == field.label)
    ):
        return
    flag = all_of([prints.flag(parts), past.slice])
    (rows,) = table.count([flag], f"rows of {table.label} in altered partitions")
    history = History(Strength.BASELINE, "Its fingerprints differ from the last healthy build's.")
    overlap = 0.0 if past.slice is None else past.overlap(rows)
    found = Excess(flag if rows else prints.flag(parts), history, overlap, rows, 0)
    claim = f"{table.name(field)} was altered in rows that the last healthy build already had"
    change = past.change(field, found, "wrong_values", claim, Detail.VOLUME)
    # The fingerprints say in which partitions, and not in which of their rows.
    yield replace(change, where=prints.span(parts).text or None, blunt=True, approximate=True)


def _disagreements(past: Past, field: Field) -> Iterator[Change]:
    if field.family == "time" and _slice_keeps_time(past, field):
        return
    table, partners = past.table, past.partners(field)
    flags = [Flag(partner.disagrees(), field) for partner in partners]
    measured = zip(partners, past.excesses(flags, "disagreements"), strict=True)
    excesses = sorted(((p, found) for p, found in measured if found), key=lambda each: -each[1].overlap)
    for partner, found in excesses if field.family == "time" else ():
        if (apart := _moved_apart(past, partner, found.flag)) is not None:
            claim = f"{table.name(field)} comes at another time after {partner.label} than it did"
            change = past.change(field, found, "moved", claim, Detail.OUTLIERS)
            yield from [replace(change, blunt=True, may_be_right=True)] if apart > 0 else ()
            return
    for partner, found in excesses[:1]:
        # A new kind of row, such as a store with its own tax rate, may rightly follow another rule.
        if not partner.term.single and past.new_kind_of_row(found.flag, (field,)):
            return
        if field.family == "time" or not agreeing(past, field, found.flag):
            verb = "keeps its usual distance from" if field.family == "time" else "agrees with"
            change = past.change(
                field,
                found,
                "wrong_values",
                f"{table.name(field)} no longer {verb} {partner.label}",
                Detail.DISAGREEMENT,
            )
            if field.family == "number":
                matched = table.changing({field: field.typed(partner.expected)}, found.flag)
                change.probe = Repair(f"with {field.label} made to agree in these rows", {table.id: matched})
                statement = f"{table.name(field)} agrees with {partner.label}"
                if not partner.term.from_model:
                    change.invariants = [
                        rules.flagged(table.node, statement, partner.disagrees(), "learned", [field.column])
                    ]
            if (weight := _evidence(past, partner, found.flag)) > 1:
                # A total also parts from its terms when one of them moves, which may show more plainly.
                plain = partner.term.single or weight == CERTAIN
                detail = Detail.OUTLIERS if plain else Detail.DISTRIBUTION
                yield replace(change, blunt=True, detail=detail, weight=weight)
            else:
                yield replace(change, blunt=True, doubt="Nothing shows which of the two changed.")


def _slice_keeps_time(past: Past, field: Field) -> bool:
    """Spares reading a large table's past. What lies within the bands of its last healthy rows lies within
    those of them all."""
    table = past.table
    clock = table.before(table.clock) if table.clock and table.is_large and table.is_recorded else None
    if past.slice is None or not (table.clock and clock and clock.quantiles):
        return False
    latest = all_of([table.axis(table.clock).within(int(clock.quantiles[-2])).sql, past.healthy(field)])
    flags = [all_of([past.slice, each.disagrees()]) for each in lags(past, field, latest)]
    return bool(flags) and not any(table.count(flags, f"whether the slice of {table.label} keeps its times"))


def _moved_apart(past: Past, partner: Partner, rows: Expr) -> float | None:
    """The distance between two times of a row, if other times still bear out each of them. Then neither
    clock is wrong, and what lies between them takes another time."""
    theirs = [field for peer, field in sides(past, partner) if peer is past and not partner.term.link]
    if not theirs or not (now := gaps(past, partner, rows)):
        return None
    shift = abs(middle(now) - sum(partner.band) / 2)
    borne_out = (
        not past.altered(field)
        and any(
            each.term.link and each.band[1] - each.band[0] < shift for each in agreeing(past, field, rows)
        )
        for field in (partner.field, theirs[0])
    )
    return middle(now) if all(borne_out) else None


def _evidence(past: Past, partner: Partner, rows: Expr) -> float:
    """That this field is the one that moved, where 1 is what chance explains."""
    table, field, prints = past.table, partner.field, past.table.fingerprints
    if prints and prints.knows(field):
        flags = [all_of([rows, prints.flag(parts)]) for parts in (past.altered(field), prints.kept)]
        total, altered, kept = table.count([rows, *flags], "whether these rows were altered")
        if kept >= min(total / 2, MIN_SAMPLE):
            return CERTAIN if 2 * altered > kept else 0.0
    place = locate(table, rows, (field.label,))
    usual = of_day(field, past.usual(field, place.segment))
    if is_outvoted(past, partner, rows) or (
        field.type != "DATE" and is_coarser(spread(past, field, rows), usual)
    ):
        return CERTAIN
    # Large values are the likelier to disagree whichever side moved, so their whole region is looked at.
    region = all_of([place.region.sql, unless(past.healthy(field))])
    found = [0.0 if field.type == "DATE" else distance(spread(past, field, region), usual)]
    for third in (each for each in past.partners(field) if field.family == "time" and each is not partner):
        found.append(distance(gaps(past, third, rows), gaps(past, third, past.healthy(field))))
    return max(found)


def gaps(past: Past, partner: Partner, where: Expr) -> list[float]:
    rows = past.table.sample(
        [partner.gap()], where, f"{past.table.name(partner.field)} beside {partner.label}"
    )
    return sorted(gap for (gap,) in rows if gap is not None)


def _piled_up(past: Past, field: Field) -> Iterator[Change]:
    """One value that many of the slice's rows share, as after a cap or a default."""
    values = past.values(field, past.slice) if past.slice is not None else []
    value, rows = Counter(values).most_common(1)[0] if values else (0.0, 0)
    if rows >= max(FEW_ROWS, len(values) / 10) and is_coarser([value] * rows, past.usual(field)):
        flag = Flag(tree("{} = {}", field.position, value), field)
        found = past.excesses([flag], "a common value")[0]
        if found and found.history.strength >= Strength.PAST:
            claim = f"{past.table.name(field)} is {shown(value)} far more often than it was"
            found = found._replace(flag=all_of([flag.sql, unless(past.healthy(field))]))
            # A value that was common before may only be the peak of a distribution that moved.
            common = Detail.VOLUME if 2 * rows > len(values) else Detail.DISTRIBUTION
            yield past.change(
                field, found, "out_of_range", claim, common if found.before else Detail.OUTLIERS
            )


def spread(past: Past, field: Field, where: Expr, value: Expr | None = None) -> list[float]:
    """A sample that does not move on as rows arrive: a number itself, or a time's time of day."""
    return of_day(field, past.values(field, where, value))


def of_day(field: Field, values: list[float]) -> list[float]:
    return sorted(each % DAY for each in values) if field.family == "time" else values


def _shifts(past: Past, field: Field) -> Iterator[Change]:
    place = past.place
    regions = [(past.new_rows, EVERYWHERE)] if past.new_rows else []
    if place.rows and place.region.sql is not TRUE and field.label not in place.segment.text:
        regions.insert(0, (place.region, place.segment))
    for region, segment in regions:
        rows = all_of([region.sql, unless(past.healthy(field)), tree("{} IS NOT NULL", field.sql)])
        if (
            weight := distance(spread(past, field, rows), of_day(field, past.usual(field, segment)))
        ) > MIN_SHIFT:
            what = "at other times of day" if field.family == "time" else "distributed otherwise"
            history = past.history("another distribution")
            (inside,) = past.table.count([all_of([rows, past.slice])], "the slice's rows among them")
            share = (
                inside / past.size.rows if past.slice is not None and past.size and past.size.rows else 0.0
            )
            found = Excess(rows, history._replace(strength=min(history.strength, Strength.PAST)), share, 0, 0)
            claim = f"{past.table.name(field)} is {what} than before"
            yield replace(past.change(field, found, "moved", claim, Detail.DISTRIBUTION), weight=weight)
            return

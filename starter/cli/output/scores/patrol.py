"""`rootcase eval --patrol-days`: the patrol's false alarms and catches on simulated tables."""

from rootcase.cases.wording import count
from rootcase.scenarios.evaluation.patrol_days import TABLES, simulate
from rootcase.starter.cli.output.streams import Output


def simulated(out: Output, days: int, seed: int) -> None:
    out.progress("set-up", f"Simulating {count(days, 'day')} of {count(TABLES, 'table')}.")
    tally = simulate(days, seed)
    faults = {fault: tally.of(fault) for fault in ("stall", "drop", "drift")}
    kinds = {kind: (tally.caught[kind], injected) for kind, injected in sorted(tally.injected.items())}
    out.answer(
        {"table_days": tally.table_days, "alarmed": tally.alarmed, "false_alarms": dict(tally.false_alarms)}
        | {
            name: {key: {"caught": caught, "injected": injected} for key, (caught, injected) in found.items()}
            for name, found in (("faults", faults), ("by_kind", kinds))
        }
    )
    with out.page() as page:
        share = tally.alarmed / tally.table_days
        page.heading(
            f"{count(tally.table_days, 'healthy table-day')}: {tally.alarmed:,} alarmed ({share:.2%})"
        )
        for title, found in (("Kind", kinds), ("Fault", faults)):
            rows = [
                [key, str(total), f"{caught} ({caught / total:.0%})"]
                for key, (caught, total) in found.items()
            ]
            page.table([title, "Injected", "Caught"], rows)
            page.gap()

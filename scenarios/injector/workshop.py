"""Stages one project's incidents: a healthy build, new data, harmless changes, a fault, and a build."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import duckdb

from rootcase.errors import UserError
from rootcase.scenarios.injector import kinds
from rootcase.scenarios.injector.bench import (
    Bench,
    DbtError,
    connect,
    read_project,
    start_history,
    warehouse_of,
)
from rootcase.scenarios.injector.change import TRUTH_FILE, Change, Edit, Truth
from rootcase.scenarios.injector.imitation import Imitation
from rootcase.scenarios.injector.origins import drifted_rows, with_alternatives
from rootcase.scenarios.injector.screen import Screen, UnfitError
from rootcase.scenarios.injector.site import Form, Site
from rootcase.scenarios.injector.subjects import Subject, seed_text
from rootcase.scenarios.injector.survey import mark_new_rows, raw_tables
from rootcase.scenarios.injector.witness import Witnesses

HEALTHY = "healthy"
"""The folder, beside the incidents, that holds the healthy builds and the sound ones."""
STATES = 4
HARMLESS_EACH = 3
SCREENS_PER_FORM = 10
DRAWS_PER_FORM = 60
BUILDS_PER_INCIDENT = 4


@dataclass(frozen=True)
class Slot:
    """Names an incident. The same slot always gives the same fault."""

    project: str
    seed: int
    kind: str
    number: int

    @property
    def id(self) -> str:
        return f"{self.project}-{self.seed}-{self.kind}-{self.number}"


@dataclass(frozen=True)
class _State:
    """The new data with harmless changes, which a real build has shown to be green."""

    harmless: list[Change]
    site: Site
    screen: Screen
    control: Screen
    """The same without the oddities, and with every incremental model fully refreshed."""


@dataclass(frozen=True)
class _Sound:
    """A state, as dbt built it with no fault."""

    name: str
    state: _State
    imitation: Imitation


class Workshop:
    def __init__(self, subject: Subject, keep: Path, stack: ExitStack) -> None:
        self._keep, self._stack, self._name = keep, stack, subject.name
        self._scratch = Path(stack.enter_context(TemporaryDirectory(prefix="rootcase-eval-"))).resolve()
        self._bench = bench = Bench(self._scratch / "bench")
        stack.callback(bench.close)
        self._forms = {**kinds.FAULTS, **kinds.VALID, **subject.forms}
        self._sound: dict[str, _Sound] = {}
        self._screens = 0

        subject.create(bench)
        start_history(bench.folder)
        bench.build_green("on its history")
        self._publish_healthy(subject.name)
        self._healthy = read_project(bench.save(self._scratch / "healthy"))
        self._file = warehouse_of(self._healthy).name
        subject.advance(bench)
        self._arrived = bench.save(self._scratch / "arrived")
        bench.build_green("once new data has arrived")
        self._project = read_project(bench.save(self._scratch / "built"))

        db = stack.enter_context(connect(self._project.root / self._file, read_only=True))
        tables = raw_tables(db, self._project)
        with connect(self._healthy.root / self._file, read_only=True) as before:
            mark_new_rows(db, tables, raw_tables(before, self._healthy))
        self._site = Site(self._project, db, self._healthy.root / self._file, tables)
        self._witnesses = Witnesses(self._site)

    def stage(self, slot: Slot) -> bool:
        """Write the incident's folder. False when no fault of this kind was found to fail a check."""
        sound = self._build_sound(slot.seed, (slot.number - 1) % STATES)
        state = sound.state
        site = replace(state.site, random=Random(slot.id))
        found = self._pairs(state, site) if slot.kind == kinds.TWO else self._faults(state, site, slot)
        for _, (form, faults) in zip(range(BUILDS_PER_INCIDENT), found, strict=False):
            with suppress(DbtError, UnfitError, duckdb.Error):
                truth = self._play(slot, form, faults, sound, site.random)
                self._bench.write(TRUTH_FILE, truth.model_dump_json(indent=2))
                self._bench.publish(self._keep / slot.id)
                return True
        return False

    def _build_sound(self, seed: int, number: int) -> _Sound:
        name = f"{self._name}-{seed}-{number}"
        if name not in self._sound:
            random = Random(name)
            for _ in range(BUILDS_PER_INCIDENT):
                state = self._draw_state(random)
                self._bench.restore(self._arrived)
                with suppress(DbtError):
                    for edit in self._apply(state.harmless)[0]:
                        self._bench.write(edit.path, edit.text)
                    if not self._bench.dbt("build"):
                        self._publish_healthy(name)
                        built = read_project(self._bench.save(self._scratch / name))
                        self._sound[name] = _Sound(name, state, Imitation(built))
                        break
            else:
                raise UserError(f"No harmless changes to {self._name} left it green.", "Try another --seed.")
        return self._sound[name]

    def _draw_state(self, random: Random) -> _State:
        site = replace(self._site, edited={}, random=random)
        state = _State([], site, self._screen(incremental=True), self._screen(incremental=False))
        for forms in (kinds.ODDITIES, kinds.HARMLESS_EDITS):
            wanted = len(state.harmless) + HARMLESS_EACH
            for form in random.sample(forms, len(forms)):
                if len(state.harmless) < wanted and (change := self._harmless(state, form)):
                    state.screen.adopt(change)
                    state.harmless.append(change)
                    if change.edit:
                        state.control.recompile(change.edit)
                        site.edited[change.edit.path] = change.edit.text
        return state

    def _harmless(self, state: _State, form: Form) -> Change | None:
        for change in self._draws(state, state.site, form):
            with suppress(UnfitError):
                if not state.screen.failure([change]) and not state.control.failure([change]):
                    return change
        return None

    def _screen(self, *, incremental: bool) -> Screen:
        self._screens += 1
        project = self._project if incremental else self._healthy
        scratch = self._scratch / f"screen-{self._screens}"
        screen = Screen(project, self._arrived / self._file, scratch, incremental=incremental)
        self._stack.callback(screen.db.close)
        return screen

    @staticmethod
    def _draws(state: _State, site: Site, form: Form) -> Iterator[Change]:
        """Distinct candidates. None shares its origin with an oddity, which would blur the truth."""
        odd = {str(change.origin) for change in state.harmless if not change.edit}
        seen: list[Change] = []
        for _ in range(DRAWS_PER_FORM):
            try:
                change = form(site)
            except UnfitError:
                continue
            if change not in seen and odd.isdisjoint(map(str, change.origin.names)):
                seen.append(change)
                yield change
                if len(seen) == SCREENS_PER_FORM:
                    return

    def _faults(self, state: _State, site: Site, slot: Slot) -> Iterator[tuple[str, list[Change]]]:
        """Each incident of a kind starts at the next form, and goes on to the others if that has no fault."""
        if not (forms := self._forms[slot.kind]):
            return
        first = slot.number + Random(f"{slot.project}-{slot.seed}-{slot.kind}").randrange(len(forms))
        others = site.random.sample(forms, len(forms))
        for form in dict.fromkeys((forms[first % len(forms)], *others)):
            for change in self._draws(state, site, form):
                if self._bites(state, slot.kind, change):
                    yield form.__name__, [change]

    def _pairs(self, state: _State, site: Site) -> Iterator[tuple[str, list[Change]]]:
        waiting: tuple[str, Change] | None = None
        for kind in site.random.sample(kinds.PAIRED, len(kinds.PAIRED)) * 2:
            form = site.pick(kinds.FAULTS[kind])
            taken = waiting[1].origin.asset if waiting else None
            others = (change for change in self._draws(state, site, form) if change.origin.asset != taken)
            if change := next((change for change in others if self._bites(state, kind, change)), None):
                if waiting:
                    yield f"{waiting[0]} + {form.__name__}", [waiting[1], change]
                waiting = None if waiting else (form.__name__, change)

    @staticmethod
    def _bites(state: _State, kind: str, change: Change) -> bool:
        if kind == kinds.OUTGROWN_CHECK:
            return True
        try:
            failed = state.screen.failure([change])
            # An edit that does not even run would not have been merged.
            if not failed or (change.edit and (not failed.startswith("test.") or state.screen.errored)):
                return False
            if kind in kinds.VALID and (state.screen.errored or failed not in (change.trips or [failed])):
                return False
            if kind == kinds.DRIFT:
                return change.origin.asset in change.tables or not state.control.failure([change])
            return bool(state.control.failure([change], among=[failed]))
        except UnfitError:
            return False

    def _play(self, slot: Slot, form: str, faults: list[Change], sound: _Sound, random: Random) -> Truth:
        bench, healthy, state = self._bench, slot.project, sound.state
        if slot.kind == kinds.OUTGROWN_CHECK:
            healthy = slot.id
            edits, counts = [*self._plant(faults[0]), *self._apply(state.harmless)[0]], [0]
        else:
            bench.restore(self._arrived)
            edits, counts = self._apply([*state.harmless, *faults])
        commits, uncommitted = self._write(edits, random)
        commands = ["run", "test"] if random.random() < (0.6 if len(faults) > 1 else 0.25) else ["build"]
        if "run" in commands and any(
            table.file and table.file in (*commits, *uncommitted) for table in self._site.tables
        ):
            commands.insert(0, "seed")
        commands, failed = self._build(commands, faults, sound.imitation)
        if slot.kind in (kinds.CHANGED_CHECK, kinds.OUTGROWN_CHECK) and len(failed) == 1:
            # A generic test's id changes with its arguments.
            faults = [replace(faults[0], origin=faults[0].origin.model_copy(update={"asset": failed[0]}))]
        elif not failed or not all(self._explains(state, fault, failed) for fault in faults):
            raise UnfitError
        valid, origins = slot.kind in kinds.VALID, []
        for fault, count in zip(faults, counts[-len(faults) :], strict=True):
            rows = count if fault.counted else None
            if rows == 0:
                raise UnfitError
            if rows and slot.kind == kinds.DRIFT:
                node = self._project.nodes[fault.origin.asset]
                rows = drifted_rows(node, bench.folder / self._file, sound.imitation.warehouse)
            origins.append(with_alternatives(self._project, fault, rows, failed, valid=valid))
        if slot.kind == kinds.OUTGROWN_CHECK:
            self._publish_healthy(healthy, self._scratch / "planted")
        return Truth(
            id=slot.id,
            project=slot.project,
            kind=slot.kind,
            form=form,
            origins=origins,
            fault=[fault.story for fault in faults],
            harmless=[f"{change.origin}: {change.story}" for change in state.harmless],
            statements=[statement for fault in faults for statement in fault.statements],
            commands=commands,
            commits=commits,
            uncommitted=uncommitted,
            failed=failed,
            healthy=healthy,
            sound=sound.name,
            valid=valid,
            witnesses=["" if valid else self._witnesses.of(fault) for fault in faults],
        )

    def _build(
        self, commands: list[str], faults: list[Change], imitation: Imitation
    ) -> tuple[list[str], list[str]]:
        """Run the commands until one fails. Returns those that ran, and the nodes that failed."""
        tables = [table for fault in faults for table in fault.tables]
        seeded = "seed" in commands or any(table.file for table in self._site.tables if table.id in tables)
        imitated = not seeded and not any(fault.edit for fault in faults) and imitation.covers(tables)
        for ran, command in enumerate(commands, 1):
            failed = (
                imitation.run(self._bench.folder, command, tables) if imitated else self._bench.dbt(command)
            )
            if failed:
                return commands[:ran], failed
        return commands, []

    @staticmethod
    def _explains(state: _State, fault: Change, failed: list[str]) -> bool:
        if fault.trips:
            return set(failed) <= set(fault.trips)
        return bool(state.screen.failure([fault], among=failed))

    def _plant(self, check: Change) -> list[Edit]:
        """Redo the healthy build with one more check. Returns the seeds that new data changes."""
        assert check.edit
        bench = self._bench
        bench.restore(self._healthy.root)
        bench.write(check.edit.path, check.edit.text)
        start_history(bench.folder)
        if bench.dbt("build"):
            raise UnfitError
        bench.save(self._scratch / "planted")
        (bench.folder / self._file).write_bytes((self._arrived / self._file).read_bytes())
        files = [table.file for table in self._site.tables if table.file]
        arrived = [Edit(file, (self._arrived / file).read_text(encoding="utf-8-sig")) for file in files]
        return [edit for edit in arrived if edit.text != bench.read(edit.path)]

    def _publish_healthy(self, name: str, folder: Path | None = None) -> None:
        (self._keep / HEALTHY).mkdir(exist_ok=True)
        if not (self._keep / HEALTHY / name).exists():
            self._bench.publish(self._keep / HEALTHY / name, folder)

    def _apply(self, changes: Sequence[Change]) -> tuple[list[Edit], list[int]]:
        """Change the bench's warehouse. Returns the edits to its files, and each change's last row count."""
        edits, counts, seeds = [], [], {table.id: table for table in self._site.tables if table.file}
        with connect(self._bench.folder / self._file) as db:
            for change in changes:
                answers = [db.execute(statement).fetchall() for statement in change.statements]
                counts.append(answers[-1][0][0] if change.counted else 0)
                for seed in (seeds[table] for table in change.tables if table in seeds):
                    edits.append(Edit(str(seed.file), seed_text(db, seed, self._scratch / "seed")))
                if change.edit:
                    edits.append(change.edit)
        return edits, counts

    def _write(self, edits: list[Edit], random: Random) -> tuple[list[str], list[str]]:
        """Write the edits in any order that keeps each file's own, and commit all, some or none."""
        chance = random.choice((1, 1, 0.5, 0))
        commits: list[str] = []
        uncommitted: list[str] = []
        for path in random.sample([edit.path for edit in edits], len(edits)):
            edit = next(edit for edit in edits if edit.path == path)
            edits.remove(edit)
            self._bench.write(path, edit.text)
            if path not in uncommitted and random.random() < chance:
                self._bench.commit(path)
                commits.append(path)
            elif path not in uncommitted:
                uncommitted.append(path)
        return commits, uncommitted

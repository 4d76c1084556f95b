"""The changes since the baseline, or since the manifest that `--state` names."""

import json
from collections.abc import Iterator
from dataclasses import replace

from rootcase.proof.baseline.records import Code, Text
from rootcase.proof.change import Strength
from rootcase.proof.code.earlier import Earlier, Known
from rootcase.proof.code.inputs import Variables, digest
from rootcase.proof.code.record import describe
from rootcase.proof.code.revision import PROJECT_FILE, Key, Revision, file_text, path_of, spec_text, var_text
from rootcase.proof.inquiry import Inquiry
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.nodes import Node, TestSpec
from rootcase.warehouse.privacy.comments import unveiled, veiled


class Recorded:
    def __init__(self, inquiry: Inquiry, variables: Variables) -> None:
        self.compared: set[Key] = set()
        """All that has a healthy version to be compared with, changed or not."""
        self.earlier = Earlier(inquiry)
        self._inquiry = inquiry
        self._project = inquiry.project
        self._variables = variables

    def changes(self, nodes: list[Node]) -> list[Revision]:
        found: dict[tuple[Key, str], Revision] = {}
        for node in nodes:
            if known := self.earlier.of(node):
                own = list(self._in(node, known))
                for change in own:
                    kept = found.setdefault((change.key, change.earlier), change)
                    if len(own) == 1:
                        kept.stored[node.id] = known.code
        return list(found.values())

    def _in(self, node: Node, known: Known) -> Iterator[Revision]:
        self._inquiry.replayer.template(node.id)  # So that its literals are masked as they were.
        old, new = known.code, describe(self._project, node, self._variables)
        path = path_of(self._project, node)

        def change(key: Key, path: str, was: Text) -> Revision:
            return Revision(key, path, ("", ""), was.digest, Strength.BASELINE, known.origin, None)

        self.compared |= {("source", node.id), ("spec", node.id), *(("macro", key) for key in new.macros)}
        if old.source.digest != new.source.digest and not new.subject:
            found = change(("source", node.id), path, old.source)
            if (text := self._restored(old.source, new.source.text, python=path.endswith(".py"))) is not None:
                found.shown, found.files = (text, new.source.text), {path: text}
                found.variant = replace(self._removed(old), sources={node.id: text})
            yield found
        elif old.spec and new.spec and node.test and old.spec.digest != new.spec.digest:
            found = change(("spec", node.id), path, old.spec)
            if old.spec.whole:
                spec = TestSpec(**json.loads(old.spec.text))
                found.shown, found.variant = (
                    (spec_text(spec), spec_text(node.test)),
                    Variant(specs={node.id: spec}),
                )
            yield found
        for key, now in new.macros.items():
            if (was := old.macros.get(key)) and was.digest != now.digest:
                found = change(("macro", key), path_of(self._project, self._project.macros[key]), was)
                if (text := self._restored(was, now.text)) is not None:
                    file = file_text(self._project, found.path) or ""
                    found.files = {found.path: file.replace(now.text, text)} if now.text in file else {}
                    found.shown = (found.files[found.path], file) if found.files else (text, now.text)
                    found.variant = self._removed(old, {key: text})
                yield found
        for name, now in (new.variables or {}).items():
            if (was := (old.variables or {}).get(name)) is None:
                continue
            self.compared.add(("var", name))
            if was.digest != now.digest:
                found = change(("var", name), PROJECT_FILE, was)
                if was.whole:
                    found.shown = (var_text(name, was.text), var_text(name, now.text))
                    found.variant = var_variant(name, was.text)
                yield found

    def _restored(self, was: Text, now: str, *, python: bool = False) -> str | None:
        """The earlier text. Masked lines and comments are taken from the present text, if it has them."""
        if was.whole:
            return was.text
        present = veiled(now, python=python) if was.veiled else now
        masked = self._inquiry.session.pii.mask_sql(present).split("\n")
        originals: dict[str, list[str]] = {}
        for hidden, line in zip(masked, present.split("\n"), strict=False):
            originals.setdefault(hidden, []).append(line)
        lines = (originals[line].pop(0) if originals.get(line) else line for line in was.text.split("\n"))
        text = "\n".join(lines)
        return unveiled(text, now, python=python) if digest(text) == (was.veiled or was.digest) else None

    def _removed(self, old: Code, macros: dict[str, str] | None = None) -> Variant:
        """The macros and models that the earlier code used, and the project no longer has."""
        removed = {key: m for key, m in old.macros.items() if key not in self._project.macros}
        lost = {key: text for key, m in removed.items() if (text := self._restored(m, "")) is not None}
        gone: dict[str, str] = {}
        pending = list(old.relations)
        while pending:
            parent = pending.pop()
            name = parent.split(".")[2]
            if parent.startswith("model.") and parent not in self._project.nodes and name not in gone:
                known = self.earlier.by_id(parent)
                if known and (text := self._restored(known.code.source, "")) is not None:
                    gone[name] = text
                    pending += known.code.relations
        return Variant(macros=lost | (macros or {}), gone=gone)


def var_variant(name: str, value: str) -> Variant:
    return Variant(variables={name: json.loads(value)}) if value else Variant(unset=frozenset({name}))

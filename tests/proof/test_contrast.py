"""A cause's rows beside sound ones, and where they may not go."""

import json

from rootcase.cases.scrub import MASK
from rootcase.connectors.guard import gate
from rootcase.proof.tables import table
from rootcase.starter import incident_json
from support.sample_case import sample_case

SCALED = "update raw.payments set cents = cents * 100 where method = 'bank' and paid_at >= {new}"


def cause_of(shop, fault):
    shop.more_days(fault)
    [finding], _ = shop.investigate()
    [cause] = finding.causes
    return cause


def values(contrast, rows, name):
    return [row[contrast.columns.index(name)] for row in rows]


def test_scaled_rows_stand_beside_like_ones_and_stay_behind_the_gate(learned_shop):
    cause = cause_of(learned_shop, SCALED)
    shown = cause.contrast
    assert (shown.changed, len(shown.faulty), len(shown.sound)) == (["cents"], 5, 5)
    assert min(values(shown, shown.faulty, "cents")) > max(values(shown, shown.sound, "cents"))
    assert set(values(shown, shown.faulty, "method")) == {"bank"}
    case = sample_case(causes=[cause])
    for destination in ("llm", "catalog", "slack", "recording"):
        assert gate.outbound(case, destination).causes[0].contrast is None
    assert "contrast" not in incident_json.incident(case)["causes"][0]


def test_copies_stand_beside_their_twins_and_a_pii_column_is_masked(shop):
    manifest = shop.dbt.root / "target" / "manifest.json"
    built = json.loads(manifest.read_text())
    [payments] = [source for source in built["sources"].values() if source["name"] == "payments"]
    payments["columns"] = {"method": {"name": "method", "tags": ["pii"]}}
    manifest.write_text(json.dumps(built))
    copy = "insert into raw.payments select * from raw.payments where paid_at >= {new} and method = 'bank'"
    shown = cause_of(shop, copy).contrast
    assert shown.faulty == shown.sound
    assert values(shown, shown.faulty, "method") == [MASK] * 5


def test_a_large_table_has_sound_rows_too(learned_shop, monkeypatch):
    monkeypatch.setattr(table, "LARGE", 10)
    shown = cause_of(learned_shop, SCALED).contrast
    assert min(values(shown, shown.faulty, "cents")) > max(values(shown, shown.sound, "cents"))
    assert len(shown.sound) == 5

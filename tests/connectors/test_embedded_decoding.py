import json

from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import now
from rootcase.cases.store import Store
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.embedded.decoding import decode
from rootcase.scenarios.catalog import get_scenario
from rootcase.scenarios.estate import stage_estate


def test_stored_aspects_read_as_the_sdk_reads_them(tmp_path):
    store = Store(tmp_path / "home")
    stage_estate(EmbeddedCatalog(store, "PROD"), get_scenario("fraud_model"), tmp_path, now())
    with store.read() as db:
        rows = db.execute("SELECT name, body FROM aspects UNION SELECT name, body FROM timeseries").fetchall()

    assert len({name for name, _ in rows}) > 8
    for name, body in [*rows, ("ownership", '{"owners": []}'), ("status", '{"removed": "yes"}')]:
        aspect = models.ASPECT_NAME_MAP[name]
        assert decode(body, aspect) == aspect.from_obj(post_json_transform(json.loads(body)))

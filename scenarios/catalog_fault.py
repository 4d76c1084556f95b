"""Sets up a scenario that has no warehouse: imports a DataHub data pack, then changes a schema in it."""

from pathlib import Path

from datahub.metadata import schema_classes as models

from rootcase.activities.messages import CatalogEvent
from rootcase.connectors.datahub import Catalog
from rootcase.connectors.datahub.changes import millis, upsert
from rootcase.connectors.datahub.importing.load import import_files
from rootcase.errors import UserError
from rootcase.scenarios.catalog import CatalogFault
from rootcase.scenarios.stage import OnStep


def pack_index(fault: CatalogFault, data: Path | None) -> Path:
    """The folder may be the pack's own, or the one that holds it."""
    fix = f"Give --data the {fault.pack} folder of github.com/datahub-project/static-assets."
    if data is None:
        raise UserError(f"This scenario plays on DataHub's sample catalog {fault.pack}.", fix)
    for index in (data / fault.pack / "index.json", data / "index.json"):
        if index.expanduser().is_file():
            return index.expanduser()
    raise UserError(f"There is no index.json in {data}.", fix)


def stage_catalog(catalog: Catalog, fault: CatalogFault, index: Path, on_step: OnStep) -> CatalogEvent:
    """Returns the event that DataHub would send about the fault."""
    on_step(f"Imported {import_files(catalog, [index]).entities:,} entities from {index.parent}.")
    schema = catalog.read([fault.dataset], models.SchemaMetadataClass).get(fault.dataset)
    if schema is None or fault.drop_column not in (field.fieldPath for field in schema.fields):
        raise UserError(
            f"{index.parent} has no column {fault.drop_column} in {fault.dataset}.",
            f"Give --data the {fault.pack} folder.",
        )
    schema.fields = [field for field in schema.fields if field.fieldPath != fault.drop_column]
    catalog.emit([upsert(fault.dataset, schema)])
    on_step(f"Dropped {fault.drop_column} from the schema.")
    at_ms = millis()
    return CatalogEvent("schema", "changed", fault.dataset, str(at_ms), at_ms)

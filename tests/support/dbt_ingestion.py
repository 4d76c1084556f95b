"""Runs DataHub's dbt source with the recipe in argv, into the server of DATAHUB_GMS_URL.

It needs a process of its own, because importing the source patches sqlglot for everyone.
"""

import json
import os
import sys


def ingest(recipe):
    from datahub.emitter.mcp_builder import mcps_from_mce
    from datahub.ingestion.api.common import PipelineContext
    from datahub.ingestion.graph.client import DataHubGraph
    from datahub.ingestion.graph.config import DatahubClientConfig
    from datahub.ingestion.source.dbt.dbt_core import DBTCoreSource
    from datahub.metadata.schema_classes import MetadataChangeEventClass

    server, token = os.environ["DATAHUB_GMS_URL"], os.environ["DATAHUB_GMS_TOKEN"]
    graph = DataHubGraph(DatahubClientConfig(server=server, token=token))
    source = DBTCoreSource.create(recipe, PipelineContext("dbt-ingestion", graph=graph))
    for unit in source.get_workunits():
        snapshot = isinstance(unit.metadata, MetadataChangeEventClass)
        graph.emit_mcps(list(mcps_from_mce(unit.metadata)) if snapshot else [unit.metadata])
    assert not source.get_report().failures, source.get_report().failures


if __name__ == "__main__":
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
    ingest(json.loads(sys.argv[1]))

"""`rootcase connect`: publishes the project to DataHub, and tests the way back."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from rootcase.activities.publishing import publish
from rootcase.cases.case import DbtOptions
from rootcase.cases.errors import UserError
from rootcase.cases.store import Store, open_store
from rootcase.cases.wording import count, listed
from rootcase.connectors.catalog import open_catalog
from rootcase.starter.action import ROUTE, pipeline_file
from rootcase.starter.connect_pipeline import FILE_NAME, write_pipeline
from rootcase.starter.connect_probes import through_datahub, through_webhook
from rootcase.starter.doctor import hub
from rootcase.starter.doctor.command import Part, report, run_parts
from rootcase.starter.doctor.parts import Health, Setup
from rootcase.starter.output import Output

# It goes into the pipeline file, where a password would be a secret and `$` a variable.
_PLAIN_URL = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:(?P<port>\d{1,5}))?(/[\w./~%-]*)?")


@dataclass(frozen=True)
class Plan:
    url: str
    pipeline: Path | None
    writes_pipeline: bool
    force: bool
    wait_seconds: float


def connect(out: Output, root: Path, options: DbtOptions, plan: Plan) -> int:
    setup = Setup(root, options)
    settings = setup.settings
    if not settings.catalog.url:
        raise UserError(
            "DATAHUB_GMS_URL is not set, so there is no DataHub to connect to.",
            "Set it to DataHub's metadata service (http://localhost:8080 in the quickstart), "
            "and DATAHUB_GMS_TOKEN if that needs one.",
        )
    given = _PLAIN_URL.fullmatch(plan.url.strip())
    if not given or int(given["port"] or 0) > 65535:
        raise UserError("--url is not valid.", "Give the server's http:// or https:// URL, with no password.")
    url = given[0].rstrip("/").removesuffix(ROUTE)
    path = plan.pipeline or settings.project_dir / FILE_NAME
    store = open_store(settings)

    def pipeline(_: Setup) -> Health:
        if not plan.writes_pipeline:
            return Health("off", "No file was written.")
        registry = f"${{SCHEMA_REGISTRY_URL:-{settings.catalog.url}/schema-registry/api/}}"
        text = pipeline_file(f"${{ROOTCASE_WEBHOOK_URL:-{url}{ROUTE}}}", schema_registry_url=registry)
        return write_pipeline(path, text, plan.force)

    def action(_: Setup) -> Health:
        out.note(f"Waiting up to {plan.wait_seconds:g} s for a test event to come through DataHub.")
        command = f"datahub actions -c {shlex.quote(str(path))}"
        start = command if plan.writes_pipeline else "docker compose --profile datahub up -d"
        return through_datahub(open_catalog(settings, store), store, f"`{start}`", plan.wait_seconds)

    steps = (
        Part("catalog", hub.catalog, ()),
        Part("publish", lambda _: _publish(setup, store), ("catalog",)),
        Part("pipeline", pipeline, ()),
        Part("webhook", lambda _: through_webhook(settings, store, url, plan.wait_seconds), ()),
        Part("action", action, ("catalog", "webhook")),
    )
    return report(out, run_parts(steps, setup))


def _publish(setup: Setup, store: Store) -> Health:
    if not setup.settings.has_project:
        return Health("off", f"There is no dbt project in {setup.settings.project_dir} to publish.")
    done = publish(setup.settings, store, setup.options)
    ours = count(done.assets - done.left_alone, "asset")
    detail = (
        f"Published {listed([ours, count(done.column_edges, 'column edge'), count(done.tests, 'test')])}."
    )
    if done.left_alone:
        detail += f" Left alone {count(done.left_alone, 'asset')} that another source publishes."
    return Health("ok", detail)

"""Publish to DataHub, write the action's pipeline file, and test the path."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from rootcase.activities.delivery.publishing import publish
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store, open_store
from rootcase.cases.wording import count, listed
from rootcase.connectors.datahub import open_catalog
from rootcase.errors import UserError
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.datahub_action.events import ROUTE, pipeline_file
from rootcase.starter.datahub_action.pipeline_file import FILE_NAME, write_pipeline
from rootcase.starter.datahub_action.test_event import through_datahub, through_webhook
from rootcase.starter.doctor import datahub
from rootcase.starter.doctor.examination import Part, report, run_parts
from rootcase.starter.doctor.parts import Health, Setup

# It goes into the pipeline file, where a password would be a secret and `$` a variable.
_PLAIN_URL = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:(?P<port>\d{1,5}))?(/[\w./~%-]*)?")


@command()
def main(
    run: Invocation,
    dbt: DbtOptions,
    url: Annotated[
        str,
        typer.Option(
            "--url",
            envvar="ROOTCASE_WEBHOOK_URL",
            metavar="URL",
            help="Where `serve` answers. Also ROOTCASE_WEBHOOK_URL.",
        ),
    ] = "http://127.0.0.1:8000",
    file: Annotated[
        Path | None,
        typer.Option("--pipeline", metavar="FILE", help="By default, datahub-action.yml in the project."),
    ] = None,
    no_pipeline: Annotated[bool, typer.Option("--no-pipeline", help="Write no pipeline file.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an edited file, and keep a copy.")] = False,
    wait: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long a test event may take.")
    ] = 45,
) -> int:
    if no_pipeline and (file or force):
        raise typer.BadParameter("--no-pipeline goes without --pipeline and --force.")
    out, setup = run.out, Setup(run.project, dbt)
    settings = setup.settings
    if not settings.catalog.url:
        raise UserError(
            "DATAHUB_GMS_URL is not set, so there is no DataHub to connect to.",
            "Set it to DataHub's metadata service (http://localhost:8080 in the quickstart), "
            "and DATAHUB_GMS_TOKEN if that needs one.",
        )
    given = _PLAIN_URL.fullmatch(url.strip())
    if not given or int(given["port"] or 0) > 65535:
        raise UserError("--url is not valid.", "Give the server's http:// or https:// URL, with no password.")
    url = given[0].rstrip("/").removesuffix(ROUTE)
    path = file or settings.project_dir / FILE_NAME
    store = open_store(settings)

    def pipeline(_: Setup) -> Health:
        if no_pipeline:
            return Health("off", "No file was written.")
        registry = f"${{SCHEMA_REGISTRY_URL:-{settings.catalog.url}/schema-registry/api/}}"
        text = pipeline_file(f"${{ROOTCASE_WEBHOOK_URL:-{url}{ROUTE}}}", schema_registry_url=registry)
        return write_pipeline(path, text, force)

    def action(_: Setup) -> Health:
        out.note(f"Waiting up to {wait:g} s for a test event to come through DataHub.")
        command = f"datahub actions -c {shlex.quote(str(path))}"
        start = command if not no_pipeline else "docker compose --profile datahub up -d"
        return through_datahub(open_catalog(settings, store), store, f"`{start}`", wait)

    steps = (
        Part("catalog", datahub.catalog, ()),
        Part("publish", lambda _: _publish(setup, store), ("catalog",)),
        Part("pipeline", pipeline, ()),
        Part("webhook", lambda _: through_webhook(settings, store, url, wait), ()),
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

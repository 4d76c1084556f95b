"""Fetches a dbt Cloud run's artifacts, by version 2 of its Administrative API."""

import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

import requests

from rootcase.cases.models.case import DbtOptions
from rootcase.config.files import MEGABYTE
from rootcase.config.settings import Settings
from rootcase.errors import TransientError, UserError
from rootcase.warehouse.dbt.artifacts import CLOUD_RUN, MANIFEST, MAX_BYTES, RUN_RESULTS, SOURCES, Json
from rootcase.warehouse.dbt.config import environment, target_folder

KEPT_SECONDS = 30 * 86_400
_BUILDS = ("build", "run", "test", "seed", "snapshot", "retry")


def fetch_run(settings: Settings, run: int) -> Path:
    """The folder with its artifacts. A job's steps are joined, since each has results of its own."""
    found = _get(settings, f"runs/{run}/", include_related="run_steps")
    if found is None:
        raise UserError(
            f"dbt Cloud has no run {run} in this account.", "Check the id and DBT_CLOUD_ACCOUNT_ID."
        )
    try:
        if not found["data"]["is_complete"]:
            raise TransientError(f"The dbt Cloud run {run} has not ended yet.")
        steps = [step["index"] for step in found["data"]["run_steps"] if "dbt " in step["name"]]
        artifacts = _joined(settings, run, sorted(steps))
    except (KeyError, TypeError, AttributeError):
        raise _unlike_dbt_cloud(settings) from None
    root = settings.project_dir
    folder = target_folder(root, DbtOptions(), environment(root, os.environ)) / "dbt-cloud" / str(run)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name, artifact in artifacts.items():
            draft = folder / f"{name}.{os.getpid()}"
            draft.write_text(json.dumps(artifact), encoding="utf-8")
            draft.replace(folder / name)
        for old in folder.parent.iterdir():
            if old.name.isdecimal() and old.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(old)
    except OSError as error:
        raise UserError(
            f"Cannot write to {folder}: {error.strerror}.", "Set DBT_TARGET_PATH to a folder."
        ) from None
    return folder


def _joined(settings: Settings, run: int, steps: list[int]) -> dict[str, Json]:
    def artifact(name: str, step: int) -> Any:
        return _get(settings, f"runs/{run}/artifacts/{name}", step=step)

    found: dict[str, Json] = {}
    results: dict[str, Json] = {}
    last, seen = None, set()
    for step in steps:
        if sources := artifact(SOURCES, step):
            found[SOURCES], last = sources, last or step
        own = artifact(RUN_RESULTS, step)
        # A step that writes no results leaves those of the one before it.
        if (
            own
            and own["args"].get("which", "build") in _BUILDS
            and own["metadata"]["invocation_id"] not in seen
        ):
            seen.add(own["metadata"]["invocation_id"])
            results |= {each["unique_id"]: each for each in own["results"]}
            earlier = found.get(RUN_RESULTS, own)["args"]
            own["args"] |= {key: earlier[key] for key in ("empty", "sample") if earlier.get(key)}
            own["metadata"][CLOUD_RUN] = run
            found[RUN_RESULTS], last = own | {"results": list(results.values())}, step
    if last is None or (manifest := artifact(MANIFEST, last)) is None:
        raise UserError(
            f"The dbt Cloud run {run} left no results of a build, a test or a freshness check.",
            "It may have failed before dbt ran. Its page in dbt Cloud has the log.",
        )
    return {MANIFEST: manifest, **found}


def _get(settings: Settings, path: str, **parameters: str | int) -> Any:
    """None where there is no such thing."""
    cloud = settings.dbt_cloud
    if cloud.token is None or cloud.account_id is None:
        raise UserError(
            "dbt Cloud is not set up.",
            "Set DBT_CLOUD_ACCOUNT_ID and DBT_CLOUD_API_TOKEN, and DBT_CLOUD_URL to your account's address.",
        )
    url = f"{cloud.url}/api/v2/accounts/{cloud.account_id}/{path}"
    headers = {"Authorization": f"Bearer {cloud.token.get_secret_value()}"}
    try:
        with requests.get(
            url, parameters, headers=headers, timeout=cloud.timeout_seconds, stream=True
        ) as answer:
            if answer.status_code == 404:
                return None
            if answer.status_code in (401, 403):
                raise UserError(
                    f"dbt Cloud at {cloud.url} refused the token.",
                    "Check DBT_CLOUD_API_TOKEN and DBT_CLOUD_URL. It must be allowed to read runs.",
                )
            if answer.status_code == 429 or answer.status_code >= 500:
                raise TransientError(f"dbt Cloud answered {answer.status_code}. Try again later.")
            body = bytearray()
            for chunk in answer.iter_content(MEGABYTE):
                body += chunk
                if len(body) > MAX_BYTES:
                    raise UserError(
                        f"An artifact in dbt Cloud is over {MAX_BYTES // MEGABYTE:,} MB.", "Split the job."
                    )
            if not answer.ok:
                raise _unlike_dbt_cloud(settings)
        return json.loads(body)
    except requests.RequestException:
        raise TransientError(f"dbt Cloud at {cloud.url} does not answer.") from None
    except (ValueError, RecursionError):
        raise _unlike_dbt_cloud(settings) from None


def _unlike_dbt_cloud(settings: Settings) -> UserError:
    return UserError(
        f"{settings.dbt_cloud.url} does not answer as dbt Cloud's API does.", "Check DBT_CLOUD_URL."
    )

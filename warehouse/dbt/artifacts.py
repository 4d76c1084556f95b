"""The JSON files that dbt leaves in its target folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rootcase.config.files import MEGABYTE, read_json
from rootcase.errors import UserError

MANIFEST = "manifest.json"
RUN_RESULTS = "run_results.json"
SOURCES = "sources.json"
CLOUD_RUN = "dbt_cloud_run"
"""In the metadata of results that were fetched from dbt Cloud."""
MAX_BYTES = 1024 * MEGABYTE

Json = dict[str, Any]


def read_artifact(target_dir: Path, name: str) -> Json | None:
    """None when dbt has not written it."""
    path = target_dir / name
    if not path.exists():
        return None
    artifact = read_json(path, limit_bytes=MAX_BYTES, fix=_fix(name))
    body, shape = ("nodes", dict) if name == MANIFEST else ("results", list)
    if not (
        isinstance(artifact, dict)
        and isinstance(artifact.get("metadata"), dict)
        and isinstance(artifact.get(body), shape)
    ):
        raise UserError(f"{path} is not as dbt writes it: it lacks `metadata` or `{body}`.", _fix(name))
    return artifact


@contextmanager
def reading(target_dir: Path, name: str) -> Iterator[None]:
    """Report a missing or mistyped field as a damaged file.

    The artifacts' schemas change with every dbt release, so they are not validated up front.
    """
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise UserError(f"{target_dir / name} is not as dbt writes it: {problem}.", _fix(name)) from error


def generated_at(artifact: Json) -> datetime:
    at = datetime.fromisoformat(artifact["metadata"]["generated_at"])
    return at if at.tzinfo else at.replace(tzinfo=UTC)


def _fix(name: str) -> str:
    command = "dbt source freshness" if name == SOURCES else "dbt build"
    return f"If dbt is still running, let it finish. Otherwise run `{command}` again."

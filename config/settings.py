"""Settings, from `rootcase.toml` in the project and from the environment, which wins."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from rootcase.config.files import in_any_case, pasting_fix, read_text, user_path
from rootcase.config.llm import LlmSettings
from rootcase.config.tables import (
    CatalogSettings,
    DoctorSettings,
    GitHubSettings,
    IngestSettings,
    MemorySettings,
    PiiSettings,
    SearchSettings,
    ServerSettings,
    Settings,
    SlackSettings,
    StoreSettings,
    TemporalSettings,
    WarehouseSettings,
)
from rootcase.errors import UserError

__all__ = [
    "FILE_NAME",
    "SECRETS",
    "VARIABLES",
    "CatalogSettings",
    "DoctorSettings",
    "GitHubSettings",
    "IngestSettings",
    "LlmSettings",
    "MemorySettings",
    "PiiSettings",
    "SearchSettings",
    "ServerSettings",
    "Settings",
    "SlackSettings",
    "StoreSettings",
    "TemporalSettings",
    "WarehouseSettings",
    "load_settings",
]

FILE_NAME = "rootcase.toml"
VARIABLES = {
    "ROOTCASE_HOME": "home",
    "ROOTCASE_INCLUDE_WARNINGS": "include_warnings",
    "ROOTCASE_STORE_URL": "store.url",
    "ROOTCASE_STORE_SCHEMA": "store.schema_name",
    "TEMPORAL_ADDRESS": "temporal.address",
    "TEMPORAL_NAMESPACE": "temporal.namespace",
    "TEMPORAL_TASK_QUEUE": "temporal.task_queue",
    "TEMPORAL_TLS": "temporal.tls",
    "TEMPORAL_API_KEY": "temporal.api_key",
    "TEMPORAL_TLS_SERVER_CA_CERT_PATH": "temporal.tls_ca",
    "TEMPORAL_TLS_CLIENT_CERT_PATH": "temporal.tls_cert",
    "TEMPORAL_TLS_CLIENT_KEY_PATH": "temporal.tls_key",
    "TEMPORAL_TLS_SERVER_NAME": "temporal.tls_server_name",
    "ROOTCASE_PAYLOAD_KEYS": "temporal.payload_keys",
    "ROOTCASE_TEMPORAL_UI_URL": "temporal.ui_url",
    "ROOTCASE_TEMPORAL_CLI": "temporal.cli",
    "ROOTCASE_WORKER_QUEUES": "worker.queues",
    "ROOTCASE_MAIN_LIMIT": "worker.main_limit",
    "ROOTCASE_WAREHOUSE_LIMIT": "worker.warehouse_limit",
    "ROOTCASE_LLM_LIMIT": "worker.llm_limit",
    "ROOTCASE_OUTBOUND_LIMIT": "worker.outbound_limit",
    "ROOTCASE_SHUTDOWN_SECONDS": "worker.shutdown_seconds",
    "ROOTCASE_LOG_FORMAT": "worker.log_format",
    "ROOTCASE_LOG_LEVEL": "worker.log_level",
    "ROOTCASE_LLM_MODEL": "llm.model",
    "ANTHROPIC_API_KEY": "llm.api_key",
    "ANTHROPIC_BASE_URL": "llm.base_url",
    "DATAHUB_GMS_URL": "catalog.url",
    "DATAHUB_GMS_TOKEN": "catalog.token",
    "ROOTCASE_DATAHUB_UI_URL": "catalog.ui_url",
    "ROOTCASE_MEMORY_KEY": "memory.key",
    "ROOTCASE_GITHUB_REPO": "github.repo",
    "GITHUB_TOKEN": "github.token",
    "GITHUB_APP_ID": "github.app_id",
    "GITHUB_APP_PRIVATE_KEY": "github.app_key",
    "GITHUB_API_URL": "github.api_url",
    "ROOTCASE_WEBHOOK_SECRET": "server.webhook_secret",
    "ROOTCASE_API_TOKEN": "server.api_token",
    "ROOTCASE_BATCH_SECONDS": "server.batch_seconds",
    "DBT_CLOUD_URL": "dbt_cloud.url",
    "DBT_CLOUD_ACCOUNT_ID": "dbt_cloud.account_id",
    "DBT_CLOUD_API_TOKEN": "dbt_cloud.token",
    "DBT_CLOUD_WEBHOOK_SECRET": "dbt_cloud.webhook_secret",
    "ROOTCASE_WATCH": "ingest.watch",
    "ROOTCASE_QUIET_SECONDS": "ingest.quiet_seconds",
    "SLACK_BOT_TOKEN": "slack.bot_token",
    "SLACK_APP_TOKEN": "slack.app_token",
    "SLACK_SIGNING_SECRET": "slack.signing_secret",
    "ROOTCASE_SLACK_CHANNEL": "slack.channel",
    "ROOTCASE_SLACK_API_URL": "slack.api_url",
    "ROOTCASE_ALERT_URL": "alerts.url",
    "ROOTCASE_ALERT_SECRET": "alerts.secret",
    "ROOTCASE_PAGERDUTY_KEY": "alerts.pagerduty_key",
    "ROOTCASE_PAGERDUTY_URL": "alerts.pagerduty_url",
    "ROOTCASE_TEAMS_URL": "alerts.teams_url",
    "ROOTCASE_CONSOLE_URL": "alerts.console_url",
    "ROOTCASE_LOCK_WAIT_SECONDS": "warehouse.lock_wait_seconds",
    "ROOTCASE_QUERY_TIMEOUT_SECONDS": "warehouse.query_timeout_seconds",
}
SECRETS = (
    "ROOTCASE_STORE_URL",
    "ROOTCASE_WEBHOOK_SECRET",
    "ROOTCASE_API_TOKEN",
    "ROOTCASE_MEMORY_KEY",
    "DATAHUB_GMS_TOKEN",
    "TEMPORAL_API_KEY",
    "ROOTCASE_PAYLOAD_KEYS",
    "ANTHROPIC_API_KEY",
    "SLACK_BOT_TOKEN",
    "SLACK_APP_TOKEN",
    "SLACK_SIGNING_SECRET",
    "ROOTCASE_ALERT_URL",
    "ROOTCASE_ALERT_SECRET",
    "ROOTCASE_PAGERDUTY_KEY",
    "ROOTCASE_TEAMS_URL",
    "GITHUB_TOKEN",
    "GITHUB_APP_PRIVATE_KEY",
    "DBT_CLOUD_API_TOKEN",
    "DBT_CLOUD_WEBHOOK_SECRET",
)


def secret_variables(settings: Settings) -> set[str]:
    """`SECRETS`, and the variables that rootcase.toml names."""
    return {*SECRETS, *settings.llm.key_variables, *settings.alerts.variables}


def load_settings(project_dir: Path, env: Mapping[str, str] = os.environ) -> Settings:
    project_dir = user_path(project_dir, "The project's folder").resolve()
    path = in_any_case(project_dir, FILE_NAME)
    values = _read_file(path) if path.exists() else {}
    from_env = {key: name for name, key in VARIABLES.items() if env.get(name, "").strip()}
    for key, name in from_env.items():
        section, _, field = key.rpartition(".")
        table = values.setdefault(section, {}) if section else values
        if isinstance(table, dict):
            table[field] = env[name].strip()
    try:
        settings = Settings.model_validate({"home": ".rootcase", **values, "project_dir": project_dir})
    except ValidationError as error:
        raise _explain(error, path, from_env) from None

    def absolute(key: str, value: Path) -> Path:
        value = user_path(value, from_env.get(key, f"{path}: `{key}`"))
        return ((Path.cwd() if key in from_env else project_dir) / value).resolve()

    settings.alerts.read_targets(env)
    settings.llm.read_keys(env, {*SECRETS, *settings.alerts.variables})
    settings.home = absolute("home", settings.home)
    if project_dir.is_relative_to(settings.home):
        raise UserError(
            f"The home folder {settings.home} holds the project, which git would then ignore.",
            "Set ROOTCASE_HOME or `home` to a folder of its own.",
        )
    for field in ("cli", "tls_ca", "tls_cert", "tls_key"):
        if given := getattr(settings.temporal, field):
            setattr(settings.temporal, field, absolute(f"temporal.{field}", given))
    return settings


def _read_file(path: Path) -> dict[str, Any]:
    text = read_text(path, limit_bytes=64 * 1024)
    try:
        values = tomllib.loads(text)
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}.", pasting_fix(text) or "Correct it.") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply.", "Flatten it.") from None
    if "project_dir" in values:
        raise UserError(f"{path}: `project_dir` is not a setting.", "Use --project.")
    for name in SECRETS:
        section, field = VARIABLES[name].split(".")
        if isinstance(values.get(section), dict) and field in values[section]:
            raise UserError(f"{path}: `{section}.{field}` is a secret.", f"Remove it and set {name}.")
    return values


def _explain(error: ValidationError, path: Path, from_env: Mapping[str, str]) -> UserError:
    first = error.errors()[0]
    location = [str(part) for part in first["loc"] if part != "[key]"]
    key = ".".join(location)
    if first["type"] == "extra_forbidden":
        refused = {"project_dir", *(VARIABLES[name] for name in SECRETS)}
        fields = _table_at(first["loc"][:-1]).model_fields
        known = [name for name in fields if ".".join([*location[:-1], name]) not in refused]
        return UserError(f"{path}: `{key}` is not a setting.", f"The ones here are: {', '.join(known)}.")
    problem = {
        "model_type": f"Input should be a table, written [{key}]",
        "string_pattern_mismatch": 'Input should be a size such as "4GB"',
    }.get(first["type"], first["msg"])
    where = from_env.get(key, f"{path}: `{key}`")
    return UserError(f"{where} is not valid.", f"{problem}.")


def _table_at(location: Sequence[str | int]) -> Any:
    """The class of a table, which may be an item of a list or of a mapping."""
    kind: Any = Settings
    for part in location:
        kind = get_args(kind)[-1] if get_args(kind) else kind.model_fields[part].annotation
    return kind

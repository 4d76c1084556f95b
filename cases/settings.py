"""Settings, from `rootcase.toml` in the project and from the environment, which wins."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from rootcase.cases.errors import UserError
from rootcase.cases.files import pasting_fix, read_text
from rootcase.cases.investigator import InvestigatorSettings
from rootcase.cases.llm_settings import Endpoint, Price
from rootcase.cases.llm_settings import LlmSettings as LlmSettings
from rootcase.cases.patrol_settings import Mute, PatrolSettings, Team, Thresholds
from rootcase.cases.runners import RemedySettings, Runner
from rootcase.cases.worker_settings import WorkerSettings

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
    "GITHUB_API_URL": "github.api_url",
    "ROOTCASE_WEBHOOK_SECRET": "server.webhook_secret",
    "ROOTCASE_API_TOKEN": "server.api_token",
    "ROOTCASE_BATCH_SECONDS": "server.batch_seconds",
    "ROOTCASE_WATCH": "ingest.watch",
    "ROOTCASE_QUIET_SECONDS": "ingest.quiet_seconds",
    "SLACK_BOT_TOKEN": "slack.bot_token",
    "SLACK_APP_TOKEN": "slack.app_token",
    "SLACK_SIGNING_SECRET": "slack.signing_secret",
    "ROOTCASE_SLACK_CHANNEL": "slack.channel",
    "ROOTCASE_SLACK_API_URL": "slack.api_url",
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
    "GITHUB_TOKEN",
)
_DAY = 86_400


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class TemporalSettings(_Section):
    address: str | None = None
    """None runs the embedded dev server."""
    namespace: str = Field(default="default", min_length=1)
    task_queue: str | None = None
    """None gives each home folder a queue of its own."""
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_server_name: str | None = None
    payload_keys: SecretStr | None = None
    """Hexadecimal, with commas between them. The first encrypts."""
    api_key: SecretStr | None = None
    cli: Path | None = None
    ui_url: str | None = None
    """The web UI of the cluster at `address`, for links."""

    @field_validator("ui_url")
    @classmethod
    def _is_plain_url(cls, url: str | None) -> str | None:
        return CatalogSettings._is_plain_url(url)

    @field_validator("payload_keys")
    @classmethod
    def _are_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        if keys and not re.fullmatch(r"[0-9a-fA-F]{64}(\s*,\s*[0-9a-fA-F]{64})*", keys.get_secret_value()):
            raise PydanticCustomError(
                "keys", "Input should be keys from `openssl rand -hex 32`, with commas between them"
            )
        return keys

    def encryption_keys(self) -> list[bytes]:
        given = self.payload_keys.get_secret_value().split(",") if self.payload_keys else []
        return [bytes.fromhex(key) for key in given]


class StoreSettings(_Section):
    url: SecretStr | None = None
    """Of a PostgreSQL database. None keeps the store in the home folder."""
    schema_name: str = "rootcase"

    @field_validator("schema_name")
    @classmethod
    def _is_plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", name):
            raise PydanticCustomError("name", "Input should be up to 63 of a-z, 0-9 and _, such as rootcase")
        return name


class WarehouseSettings(_Section):
    lock_wait_seconds: float = Field(default=120, ge=0, le=_DAY)
    query_timeout_seconds: float = Field(default=60, gt=0, le=_DAY)
    memory_limit: str | None = Field(default=None, pattern=r"(?i)^\d+(\.\d+)? ?[KMGT]i?B$")


class SearchSettings(_Section):
    max_queries: int = Field(default=2000, gt=0)
    max_seconds: float = Field(default=120, gt=0, le=_DAY)


class MemorySettings(_Section):
    recall: bool = True
    wait_seconds: float = Field(default=3, gt=0, le=50)
    dismissal_days: float = Field(default=30, ge=0, le=3650)
    key: SecretStr | None = Field(default=None, min_length=16)
    """Signs post-mortems, so that the installations which share it honour each other's dismissals."""


class PiiSettings(_Section):
    tags: list[str] = [
        "pii",
        "contains_pii",
        "is_pii",
        "has_pii",
        "personal_data",
        "sensitive",
        "phi",
        "restricted",
    ]


class CatalogSettings(_Section):
    env: str = Field(default="PROD", min_length=1)
    wait_seconds: float = Field(default=15, gt=0, le=50)
    url: str | None = None
    """DataHub's metadata service (GMS). None uses the embedded catalog."""
    token: SecretStr | None = None
    ui_url: str | None = None
    """DataHub's web UI, for links."""
    timeout_seconds: float = Field(default=15, gt=0, le=_DAY)

    @field_validator("url", "ui_url")
    @classmethod
    def _is_plain_url(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
            raise PydanticCustomError("url", "Input should be an http:// or https:// URL with no password")
        return url.rstrip("/") if url else None


class GitHubSettings(_Section):
    repo: str | None = None
    """`owner/name`. None keeps the connector off."""
    token: SecretStr | None = None
    api_url: str = "https://api.github.com"
    base_branch: str | None = Field(default=None, min_length=1)
    """None is the repository's default branch."""
    project_path: str | None = None
    """The dbt project's folder in the repository. None takes it from the local checkout."""
    pull_requests: bool = True
    timeout_seconds: float = Field(default=15, gt=0, le=_DAY)

    @field_validator("repo")
    @classmethod
    def _is_repository(cls, repo: str | None) -> str | None:
        if repo and not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", repo, re.ASCII):
            raise PydanticCustomError("repo", "Input should be owner/name, such as acme/analytics")
        return repo.removesuffix(".git") if repo else None

    @field_validator("api_url")
    @classmethod
    def _is_plain_url(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
            raise PydanticCustomError("url", "Input should be an http:// or https:// URL with no password")
        return url.rstrip("/")


class DoctorSettings(_Section):
    silent_hours: float = Field(default=48, gt=0, le=_DAY)
    baseline_days: float = Field(default=30, gt=0, le=_DAY)


class ServerSettings(_Section):
    webhook_secret: SecretStr | None = None
    """None closes the webhook."""
    api_token: SecretStr | None = None
    batch_seconds: float = Field(default=2, gt=0, le=60)
    """Events are taken in together once none has arrived for this long."""


class IngestSettings(_Section):
    watch: bool = True
    """Whether `serve` acts on dbt's new results in the project."""
    quiet_seconds: float = Field(default=5, ge=0, le=600)
    """How long dbt must have written nothing before the warehouse is opened for a landing."""


class SlackSettings(_Section):
    channel: str | None = None
    """An id or a #name. None leaves Slack off."""
    bot_token: SecretStr | None = None
    app_token: SecretStr | None = None
    """Set, it opens Socket Mode."""
    signing_secret: SecretStr | None = None
    """None closes the HTTP route."""
    api_url: str = "https://slack.com/api/"
    timeout_seconds: int = Field(default=10, gt=0, le=60)
    mentions: dict[str, str] = {}
    """The member or user group id of each owner."""
    owner_channels: dict[str, str] = {}
    domain_channels: dict[str, str] = {}
    allowed: list[str] | None = None
    """The members who may press a card's buttons. None allows all who can see it."""
    escalate_to: list[str] = []
    remind_after_seconds: float = Field(default=3600, ge=0, le=30 * _DAY)
    escalate_after_seconds: float = Field(default=4 * 3600, ge=0, le=30 * _DAY)
    """Both count from when the case was filed. 0 is never."""

    @field_validator("api_url")
    @classmethod
    def _is_base_url(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
            raise PydanticCustomError("url", "Input should be an http:// or https:// URL with no password")
        return url.rstrip("/") + "/"

    @field_validator("mentions", "escalate_to")
    @classmethod
    def _can_be_mentioned(cls, ids: dict[str, str] | list[str]) -> dict[str, str] | list[str]:
        values = ids.values() if isinstance(ids, dict) else ids
        if not all(re.fullmatch(r"[UWS][A-Z0-9_]+", each) for each in values):
            raise PydanticCustomError("id", "Input should be ids of members (U...) or user groups (S...)")
        return ids

    @field_validator("allowed")
    @classmethod
    def _are_members(cls, ids: list[str] | None) -> list[str] | None:
        if not all(re.fullmatch(r"[UW][A-Z0-9_]+", each) for each in ids or ()):
            raise PydanticCustomError("id", "Input should be ids of members (U...), as a name can be changed")
        return ids


class Settings(_Section):
    project_dir: Path
    home: Path
    include_warnings: bool = False
    temporal: TemporalSettings = Field(default_factory=TemporalSettings)
    worker: WorkerSettings = Field(default_factory=WorkerSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    llm: LlmSettings = Field(default_factory=LlmSettings)
    warehouse: WarehouseSettings = Field(default_factory=WarehouseSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    investigator: InvestigatorSettings = Field(default_factory=InvestigatorSettings)
    pii: PiiSettings = Field(default_factory=PiiSettings)
    catalog: CatalogSettings = Field(default_factory=CatalogSettings)
    github: GitHubSettings = Field(default_factory=GitHubSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    doctor: DoctorSettings = Field(default_factory=DoctorSettings)
    patrol: PatrolSettings = Field(default_factory=PatrolSettings)
    remedies: RemedySettings = Field(default_factory=RemedySettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    ingest: IngestSettings = Field(default_factory=IngestSettings)
    slack: SlackSettings = Field(default_factory=SlackSettings)

    @property
    def has_project(self) -> bool:
        """Without a dbt project, cases come from DataHub and rest on metadata alone."""
        return (self.project_dir / "dbt_project.yml").is_file()

    def ensure_home(self) -> Path:
        """Make the home folder, which keeps itself out of git."""
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            ignore = self.home / ".gitignore"
            if not ignore.exists():
                ignore.write_text("*\n", encoding="utf-8")
        except OSError as error:
            raise UserError(
                f"Cannot write to {self.home}: {error.strerror}.",
                "Set ROOTCASE_HOME to a folder that you can write to.",
            ) from None
        return self.home


def load_settings(project_dir: Path, env: Mapping[str, str] = os.environ) -> Settings:
    project_dir = project_dir.expanduser().resolve()
    path = project_dir / FILE_NAME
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
        return ((Path.cwd() if key in from_env else project_dir) / value.expanduser()).resolve()

    settings.llm.read_keys(env, SECRETS)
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
        section: Any = Settings.model_fields[location[0]].annotation if len(location) > 1 else Settings
        section = Runner if location[:2] == ["remedies", "run"] else section
        section = {"llm.endpoints": Endpoint, "llm.prices": Price}.get(".".join(location[:2]), section)
        if location[0] == "patrol" and len(location) > 2:
            section = (
                Mute if location[-3] == "mutes" else Thresholds if location[-2] == "thresholds" else Team
            )
        known = [name for name in section.model_fields if name not in ("project_dir", "token", "api_key")]
        return UserError(f"{path}: `{key}` is not a setting.", f"The ones here are: {', '.join(known)}.")
    problem = {
        "model_type": f"Input should be a table, written [{key}]",
        "string_pattern_mismatch": 'Input should be a size such as "4GB"',
    }.get(first["type"], first["msg"])
    where = from_env.get(key, f"{path}: `{key}`")
    return UserError(f"{where} is not valid.", f"{problem}.")

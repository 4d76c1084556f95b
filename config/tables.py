"""What can be set, with its default and its limits. `settings` reads the values."""

import re
from pathlib import Path

from pydantic import Field, SecretStr, field_validator
from pydantic_core import PydanticCustomError

from rootcase.config.alerts import AlertSettings
from rootcase.config.files import keep_private
from rootcase.config.llm import LlmSettings
from rootcase.config.patrol import PatrolSettings
from rootcase.config.remedies import RemedySettings
from rootcase.config.section import DAY, Section, plain_url
from rootcase.config.worker import WorkerSettings
from rootcase.errors import UserError


class TemporalSettings(Section):
    address: str | None = None
    """`host:port` of a cluster. Unset, the embedded server runs."""
    namespace: str = Field(default="default", min_length=1)
    task_queue: str | None = None
    """Unset, each store has its own."""
    tls: bool = False
    """An API key or a certificate turns it on too."""
    tls_ca: Path | None = None
    """The authority to trust, if the system does not."""
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_server_name: str | None = None
    """The name in the server's certificate, if the address has another."""
    payload_keys: SecretStr | None = None
    """Hexadecimal, with commas between them. The first encrypts."""
    api_key: SecretStr | None = None
    cli: Path | None = None
    """The `temporal` program."""
    ui_url: str | None = None
    """The web UI of the cluster at `address`, for links."""

    @field_validator("ui_url")
    @classmethod
    def _is_plain_url(cls, url: str | None) -> str | None:
        return plain_url(url) if url else None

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


class StoreSettings(Section):
    url: SecretStr | None = None
    """Of a PostgreSQL database. Unset, the store is in the home."""
    schema_name: str = "rootcase"

    @field_validator("schema_name")
    @classmethod
    def _is_plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", name):
            raise PydanticCustomError("name", "Input should be up to 63 of a-z, 0-9 and _, such as rootcase")
        return name


class WarehouseSettings(Section):
    lock_wait_seconds: float = Field(default=120, ge=0, le=DAY)
    """How long a step waits for a lock that dbt holds."""
    query_timeout_seconds: float = Field(default=60, gt=0, le=DAY)
    memory_limit: str | None = Field(default=None, pattern=r"(?i)^\d+(\.\d+)? ?[KMGT]i?B$")
    """For DuckDB, such as `4GB`. Larger queries spill to the temporary folder."""
    dbt_python: str | None = None
    """The Python that has dbt 1.x and your adapter. Unset, it is that of the dbt on PATH."""


class SearchSettings(Section):
    max_queries: int = Field(default=2000, gt=0)
    max_seconds: float | None = Field(default=None, gt=0, le=DAY)
    """Unset, it is 120 on DuckDB and PostgreSQL, and 900 elsewhere."""
    max_gigabytes: float = Field(default=200, gt=0, le=1e9)
    """What all of a case's queries may read, and what any other query may, where the warehouse says."""


class MemorySettings(Section):
    recall: bool = True
    """Read post-mortems before a search. They are written either way."""
    wait_seconds: float = Field(default=3, gt=0, le=50)
    dismissal_days: float = Field(default=30, ge=0, le=3650)
    """How long a dismissed problem stays muted. 0 mutes nothing."""
    key: SecretStr | None = Field(default=None, min_length=16)
    """16 characters or more. Signs post-mortems, so that installations can share dismissals."""


class PiiSettings(Section):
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
    """The words that mark a column. Your list replaces this one."""


class CatalogSettings(Section):
    env: str = Field(default="PROD", min_length=1)
    """The environment in dataset URNs."""
    wait_seconds: float = Field(default=15, gt=0, le=50)
    """How long a case waits for DataHub before it goes on. At most 50."""
    url: str | None = None
    """DataHub's metadata service. Unset, the catalog is embedded."""
    token: SecretStr | None = None
    ui_url: str | None = None
    """DataHub's web UI, for links."""
    timeout_seconds: float = Field(default=15, gt=0, le=DAY)

    @field_validator("url", "ui_url")
    @classmethod
    def _is_plain_url(cls, url: str | None) -> str | None:
        return plain_url(url) if url else None


class GitHubSettings(Section):
    repo: str | None = None
    """`owner/name`. Unset, GitHub is off."""
    token: SecretStr | None = None
    app_id: str | None = Field(default=None, coerce_numbers_to_str=True)
    """A GitHub App's id or client id. With its key, it is used in place of the token."""
    app_key: SecretStr | None = None
    api_url: str = "https://api.github.com"
    """On Enterprise Server, it ends in `/api/v3`."""
    base_branch: str | None = Field(default=None, min_length=1)
    """Unset, the repository's default branch."""
    project_path: str | None = None
    """The dbt project's folder in the repository. Unset, as in the local checkout."""
    pull_requests: bool = True
    """False opens issues only."""
    timeout_seconds: float = Field(default=15, gt=0, le=DAY)

    @field_validator("repo")
    @classmethod
    def _is_repository(cls, repo: str | None) -> str | None:
        if repo and not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", repo, re.ASCII):
            raise PydanticCustomError("repo", "Input should be owner/name, such as acme/analytics")
        return repo.removesuffix(".git") if repo else None

    @field_validator("api_url")
    @classmethod
    def _is_plain_url(cls, url: str) -> str:
        return plain_url(url)


class DoctorSettings(Section):
    silent_hours: float = Field(default=48, gt=0, le=DAY)
    """With no event from DataHub, before it warns."""
    baseline_days: float = Field(default=30, gt=0, le=DAY)
    """The age at which it warns of a baseline."""


class ServerSettings(Section):
    webhook_secret: SecretStr | None = None
    """Opens DataHub's webhook."""
    api_token: SecretStr | None = None
    """Unset, `serve` makes one, and listens only on loopback."""
    batch_seconds: float = Field(default=2, ge=0, le=60)
    """Events are taken in together once none has arrived for this long."""


class InvestigatorSettings(Section):
    enabled: bool = True
    """It runs only where an LLM is configured."""
    max_steps: int = Field(default=12, gt=0, le=100)
    max_tokens: int = Field(default=150_000, gt=0)
    max_usd: float = Field(default=1.0, gt=0)
    """Counts only models that have a price."""


class DbtCloudSettings(Section):
    url: str = "https://cloud.getdbt.com"
    account_id: int | None = Field(default=None, ge=1)
    token: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    """Opens dbt Cloud's webhook."""
    timeout_seconds: float = Field(default=60, gt=0, le=DAY)

    @field_validator("url")
    @classmethod
    def _is_plain_url(cls, url: str) -> str:
        return plain_url(url)


class IngestSettings(Section):
    watch: bool = True
    """Whether `serve` acts on dbt's new results in the project."""
    quiet_seconds: float = Field(default=5, ge=0, le=600)
    """How long dbt must have written nothing before the warehouse is opened for an arrival."""


class SlackSettings(Section):
    channel: str | None = None
    """An id or a #name. Unset, Slack is off."""
    bot_token: SecretStr | None = None
    app_token: SecretStr | None = None
    """Opens Socket Mode."""
    signing_secret: SecretStr | None = None
    """Opens the HTTP route."""
    api_url: str = "https://slack.com/api/"
    timeout_seconds: int = Field(default=10, gt=0, le=60)
    mentions: dict[str, str] = {}
    """The member or user group id of each owner."""
    owner_channels: dict[str, str] = {}
    domain_channels: dict[str, str] = {}
    allowed: list[str] | None = None
    """The members who may press a card's buttons. Unset, all who can see it."""
    escalate_to: list[str] = []
    remind_after_seconds: float = Field(default=3600, ge=0, le=30 * DAY)
    escalate_after_seconds: float = Field(default=4 * 3600, ge=0, le=30 * DAY)
    """Both count from when the case was filed. 0 is never."""

    @field_validator("api_url")
    @classmethod
    def _is_base_url(cls, url: str) -> str:
        return plain_url(url) + "/"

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


class Settings(Section):
    project_dir: Path
    home: Path
    """`.rootcase` by default. It holds the logs, the store and Temporal's database."""
    include_warnings: bool = False
    """Also investigate tests and freshness checks that only warned."""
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
    dbt_cloud: DbtCloudSettings = Field(default_factory=DbtCloudSettings)
    ingest: IngestSettings = Field(default_factory=IngestSettings)
    slack: SlackSettings = Field(default_factory=SlackSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)

    @property
    def has_project(self) -> bool:
        """Its artifacts will do. Without one, cases come from DataHub and rest on metadata alone."""
        files = ("dbt_project.yml", "manifest.json", "target/manifest.json")
        return any((self.project_dir / name).is_file() for name in files)

    def ensure_home(self) -> Path:
        """Make the home folder, which keeps itself out of git and other users out of it."""
        try:
            self.home.mkdir(0o700, parents=True, exist_ok=True)
            keep_private(self.home)
            ignore = self.home / ".gitignore"
            if not ignore.exists():
                ignore.write_text("*\n", encoding="utf-8")
        except OSError as error:
            raise UserError(
                f"Cannot write to {self.home}: {error.strerror}.",
                "Set ROOTCASE_HOME to a folder that you can write to.",
            ) from None
        return self.home

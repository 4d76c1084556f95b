"""The store's schema. A migration is the statements that lead to a version. A released one never changes."""

from itertools import chain

from rootcase.cases.store.databases.protocol import Connection, Database
from rootcase.errors import UserError

MIGRATIONS: dict[int, tuple[str, ...]] = {
    7: (
        "CREATE TABLE installation (id TEXT NOT NULL)",
        "INSERT INTO installation VALUES (lower(hex(randomblob(6))))",
        """CREATE TABLE cases (
            id TEXT PRIMARY KEY, status TEXT NOT NULL, opened_at TEXT NOT NULL, joined TEXT,
            body TEXT NOT NULL, progress TEXT NOT NULL)""",
        "CREATE INDEX cases_by_status ON cases (status, opened_at)",
        """CREATE TABLE claims (
            key TEXT NOT NULL, case_id TEXT NOT NULL REFERENCES cases ON DELETE CASCADE,
            PRIMARY KEY (key, case_id))""",
        "CREATE INDEX claims_by_case ON claims (case_id)",
        """CREATE TABLE queries (
            case_id TEXT NOT NULL REFERENCES cases ON DELETE CASCADE, id TEXT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (case_id, id))""",
        "CREATE TABLE promotions (urn TEXT PRIMARY KEY, retired INTEGER NOT NULL, body TEXT NOT NULL)",
        "CREATE TABLE heartbeats (name TEXT PRIMARY KEY, at TEXT NOT NULL)",
        """CREATE TABLE results (
            subject TEXT NOT NULL, run TEXT NOT NULL, failed INTEGER NOT NULL, ran_ms INTEGER,
            logged_ms INTEGER NOT NULL, check_id TEXT, case_id TEXT, UNIQUE (subject, run, failed))""",
        "CREATE INDEX results_by_check ON results (check_id)",
        """CREATE TABLE outbox (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, body TEXT NOT NULL,
            error TEXT)""",
        "CREATE TABLE catalog_marks (catalog TEXT PRIMARY KEY, body TEXT NOT NULL)",
        """CREATE TABLE notices (
            id INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT NOT NULL,
            case_id TEXT NOT NULL REFERENCES cases ON DELETE CASCADE, kind TEXT NOT NULL, error TEXT,
            tries INTEGER NOT NULL DEFAULT 0, due REAL NOT NULL DEFAULT 0,
            UNIQUE (destination, case_id, kind))""",
        "CREATE TABLE holds (destination TEXT PRIMARY KEY, until REAL NOT NULL)",
        "CREATE TABLE baselines (asset TEXT PRIMARY KEY, body TEXT NOT NULL)",
        """CREATE TABLE aspects (
            urn TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, at_ms INTEGER NOT NULL,
            PRIMARY KEY (urn, name))""",
        """CREATE TABLE earlier_aspects (
            urn TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, at_ms INTEGER NOT NULL)""",
        "CREATE INDEX earlier_aspects_by_urn ON earlier_aspects (urn, name)",
        """CREATE TABLE edges (
            urn TEXT NOT NULL, aspect TEXT NOT NULL,
            source TEXT NOT NULL, relationship TEXT NOT NULL, target TEXT NOT NULL,
            PRIMARY KEY (urn, aspect, source, relationship, target)) WITHOUT ROWID""",
        "CREATE INDEX edges_by_source ON edges (source, relationship)",
        "CREATE INDEX edges_by_target ON edges (target, relationship)",
        """CREATE TABLE timeseries (
            urn TEXT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL, at_ms INTEGER NOT NULL,
            body TEXT NOT NULL, PRIMARY KEY (urn, name, key))""",
        "CREATE INDEX timeseries_by_time ON timeseries (urn, name, at_ms)",
        """CREATE TABLE llm_breakers (
            provider TEXT PRIMARY KEY, failures INTEGER NOT NULL, until DOUBLE PRECISION NOT NULL,
            reason TEXT NOT NULL)""",
        "CREATE TABLE llm_requests (provider TEXT NOT NULL, at DOUBLE PRECISION NOT NULL)",
        """CREATE TABLE remedy_outcomes (
            proposal TEXT NOT NULL, stage TEXT NOT NULL, kind TEXT NOT NULL, position INTEGER NOT NULL,
            body TEXT NOT NULL, PRIMARY KEY (proposal, stage))""",
        "CREATE INDEX remedy_outcomes_by_kind ON remedy_outcomes (kind, position)",
        "CREATE TABLE patrol_passes (id TEXT PRIMARY KEY, at TEXT NOT NULL, body TEXT NOT NULL)",
        "CREATE INDEX patrol_passes_by_time ON patrol_passes (at)",
        """CREATE TABLE landings (
            subject TEXT NOT NULL, run TEXT NOT NULL, nodes TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            done INTEGER NOT NULL, PRIMARY KEY (subject, run))""",
        "CREATE INDEX landings_by_state ON landings (done, at)",
        """CREATE TABLE summaries (
            id TEXT PRIMARY KEY, status TEXT NOT NULL, grade TEXT NOT NULL, severity TEXT NOT NULL,
            opened DOUBLE PRECISION NOT NULL, place TEXT NOT NULL, measures TEXT NOT NULL,
            words TEXT NOT NULL, body TEXT NOT NULL)""",
        "CREATE INDEX summaries_by_place ON summaries (place)",
        "CREATE INDEX summaries_by_status ON summaries (status, grade, severity)",
        "CREATE TABLE changes (seq BIGINT PRIMARY KEY, body TEXT NOT NULL)",
        "CREATE TABLE compilations (key TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL)",
    ),
}


def schema_version(database: Database, connection: Connection) -> int:
    """The version of an open store, which must be one that this release knows."""
    version = database.version(connection)
    if version > max(MIGRATIONS):
        raise UserError(
            f"{database.name} was written by a newer Rootcase"
            f" (schema {version}; this one knows {max(MIGRATIONS)}).",
            "Upgrade Rootcase, or point ROOTCASE_HOME or ROOTCASE_STORE_URL at another store.",
        )
    if 0 < version < min(MIGRATIONS):
        raise UserError(
            f"{database.name} has schema {version}, from before the first release.",
            "Open it once with release a75df6a, or use another store.",
        )
    return version


def migrate(database: Database, connection: Connection) -> None:
    """Bring the schema up to date, inside the caller's transaction, where no rival can be doing so."""
    due = [each for version, each in MIGRATIONS.items() if version > schema_version(database, connection)]
    database.migrate(connection, chain.from_iterable(due), max(MIGRATIONS))

"""The two ways a step can fail: one that a person must fix, and one that time may fix."""


class UserError(Exception):
    """Bad input or set-up. Retrying cannot help, so it is shown once, with no traceback."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem} {fix}".strip())
        self.problem = problem
        self.fix = fix


class TransientError(Exception):
    """An outage or a lock. The same step may succeed later."""

    def __init__(self, problem: str, retry_after: float | None = None) -> None:
        super().__init__(problem)
        self.retry_after = retry_after
        """The seconds that the other side asked us to wait."""


class StoreUnavailable(TransientError):
    """The store's server cannot be reached, or has dropped the connection."""


class Unreachable(TransientError):
    """The warehouse's server cannot be reached, or has dropped the connection."""


class UnsupportedWarehouse(UserError):
    """Rootcase cannot query this kind of warehouse, or lacks what it takes. Its metadata can be searched."""


class StillLocked(TransientError):
    """A lock that has already been waited for as long as the settings allow."""


class WarehouseChanged(TransientError):
    """Another program began to write to the warehouse while it was being read. The work can start again."""


def no_project(folder: object) -> UserError:
    return UserError(
        f"There is no dbt project in {folder}: it has no dbt_project.yml, and no manifest.json.",
        "Run this in the project's folder or in that of its artifacts, or name it with --project DIR.",
    )


def quotable(error: Exception) -> str:
    """What may be logged or stored of an error. Only our own are known to quote no data."""
    ours = isinstance(error, UserError | TransientError)
    return str(error) if ours else f"{type(error).__name__} was raised."

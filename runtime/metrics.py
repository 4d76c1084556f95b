"""OpenTelemetry metrics of a long-running process. Attributes come from fixed lists, never from data."""

import asyncio
import logging
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from opentelemetry.metrics import CallbackOptions, Meter, NoOpMeter, Observation
from temporalio import activity, worker
from temporalio.exceptions import ApplicationError, CancelledError

from rootcase.activities.delivery import notifiers
from rootcase.activities.messages import STALE, TRANSIENT, USER_ERROR
from rootcase.cases.models.case import Status
from rootcase.cases.store import Store
from rootcase.cases.store.tables import notices, outbox
from rootcase.config.settings import Settings
from rootcase.runtime.queues import queue_of
from rootcase.telemetry import tracing

SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
FLUSH_SECONDS = 3
"""So that a collector that is down does not use up the time that a process has to stop."""
_OUTCOMES = {USER_ERROR: "user_error", STALE: "stale", TRANSIENT: "transient"}

logger = logging.getLogger(__name__)


@contextmanager
def exporting(settings: Settings, store: Store) -> Iterator[Meter]:
    """Export over OTLP/HTTP if the environment says so, and once more on exit."""
    if tracing.endpoint("metrics") is None:
        yield NoOpMeter("rootcase")
        return

    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    # Without an id of its own, one replica's counters would overwrite another's.
    ours = Resource.create({"service.name": "rootcase", "service.instance.id": str(uuid.uuid4())})
    reader = PeriodicExportingMetricReader(OTLPMetricExporter(timeout=FLUSH_SECONDS))
    provider = MeterProvider([reader], ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
    meter = provider.get_meter("rootcase")
    _watch_store(meter, settings, store)
    try:
        yield meter
    finally:
        provider.shutdown()


def _watch_store(meter: Meter, settings: Settings, store: Store) -> None:
    def cases(_: CallbackOptions) -> Iterable[Observation]:
        with store.read() as connection:
            rows = connection.execute(
                "SELECT status, count(*) FROM cases WHERE joined IS NULL GROUP BY status"
            )
            counts = dict(rows.fetchall())
        return [Observation(counts.get(status, 0), {"status": status}) for status in get_args(Status)]

    def pending(_: CallbackOptions) -> Iterable[Observation]:
        yield Observation(len(outbox.entries(store)), {"destination": "catalog"})
        for destination in notifiers.active(settings):
            yield Observation(len(notices.owed(store, destination)), {"destination": destination})

    meter.create_observable_gauge("rootcase.cases", [cases], "{case}", "Cases in the store")
    meter.create_observable_gauge(
        "rootcase.writes.pending", [pending], "{write}", "Outbound writes still owed"
    )


class Measuring(worker.Interceptor):
    """Times and logs each attempt at an activity."""

    def __init__(self, meter: Meter) -> None:
        self.duration = meter.create_histogram(
            "rootcase.activity.duration", "s", "One attempt", explicit_bucket_boundaries_advisory=SECONDS
        )
        self.wait = meter.create_histogram(
            "rootcase.activity.wait", "s", "Time in the queue", explicit_bucket_boundaries_advisory=SECONDS
        )
        self.running = meter.create_up_down_counter("rootcase.activity.running", "{activity}", "Running now")

    def intercept_activity(
        self, next: worker.ActivityInboundInterceptor
    ) -> worker.ActivityInboundInterceptor:
        return _Measured(next, self)


class _Measured(worker.ActivityInboundInterceptor):
    def __init__(self, next: worker.ActivityInboundInterceptor, meters: Measuring) -> None:
        super().__init__(next)
        self._meters = meters

    async def execute_activity(self, input: worker.ExecuteActivityInput) -> Any:
        info, started, outcome = activity.info(), time.monotonic(), "unexpected"
        queue = {"queue": queue_of(info.activity_type)}
        waited = info.started_time - info.current_attempt_scheduled_time
        self._meters.wait.record(max(0.0, waited.total_seconds()), queue)
        self._meters.running.add(1, queue)
        try:
            result = await super().execute_activity(input)
            outcome = "ok"
            return result
        except (CancelledError, asyncio.CancelledError):
            outcome = "cancelled"
            raise
        except ApplicationError as error:
            outcome = _OUTCOMES.get(error.type or "", outcome)
            raise
        finally:
            seconds = time.monotonic() - started
            self._meters.running.add(-1, queue)
            self._meters.duration.record(
                seconds, {**queue, "activity": info.activity_type, "outcome": outcome}
            )
            facts = {"outcome": outcome, "seconds": round(seconds, 3)}
            logger.info("%s ended: %s.", info.activity_type, outcome, extra={"facts": facts})

"""One OpenTelemetry trace for each incident, exported when the standard OTLP settings ask for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from rootcase.errors import UserError

PROTOCOL = "http/protobuf"


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _otlp(signal: str, name: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}") or _setting(f"OTEL_EXPORTER_OTLP_{name}")


def enabled() -> bool:
    """Whether spans go anywhere: to our exporter, or to a provider that the host program set."""
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def endpoint(signal: Literal["traces", "metrics"] = "traces") -> str | None:
    """The collector that the environment names, if it asks for that signal to be exported."""
    named = _setting(f"OTEL_{signal.upper()}_EXPORTER")
    exporters = [name.strip() for name in named.split(",") if name.strip()]
    wanted = "otlp" in exporters if exporters else bool(_otlp(signal, "ENDPOINT"))
    if not wanted or _setting("OTEL_SDK_DISABLED") == "true":
        return None
    if (protocol := _otlp(signal, "PROTOCOL")) not in ("", PROTOCOL):
        raise UserError(
            f"{signal.capitalize()} cannot be exported over {protocol!r}.",
            f"Set OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL={PROTOCOL} "
            "and use the collector's HTTP endpoint.",
        )
    return _otlp(signal, "ENDPOINT") or "http://localhost:4318"


@contextmanager
def exporting() -> Iterator[None]:
    """Export spans over OTLP/HTTP if the environment says so, and flush them on exit."""
    if endpoint() is None:
        yield
        return

    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    from rootcase.telemetry.spans import ScrubbingExporter

    if not enabled():
        resource = Resource.create({"service.name": "rootcase"}).merge(OTELResourceDetector().detect())
        ours = TracerProvider(resource=resource)
        ours.add_span_processor(BatchSpanProcessor(ScrubbingExporter(OTLPSpanExporter())))
        trace.set_tracer_provider(ours)
    try:
        yield
    finally:
        if isinstance(provider := trace.get_tracer_provider(), TracerProvider):
            provider.force_flush()


def begin(case_id: str, checks: list[str]) -> str:
    """Start an incident's trace. Returns its W3C `traceparent`, which is empty when tracing is off."""
    carrier: dict[str, str] = {}
    with trace.get_tracer(__name__).start_as_current_span(
        "incident", context.Context(), attributes={"rootcase.case": case_id, "rootcase.checks": checks}
    ):
        TraceContextTextMapPropagator().inject(carrier)
    return carrier.get("traceparent", "")


@contextmanager
def resume(traceparent: str) -> Iterator[None]:
    """Put the block's spans in the trace that `begin` started, in whichever process that was."""
    token = context.attach(TraceContextTextMapPropagator().extract({"traceparent": traceparent}))
    try:
        yield
    finally:
        context.detach(token)

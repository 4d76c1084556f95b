"""Connections to Temporal."""

import asyncio
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest, ListSearchAttributesRequest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, Interceptor
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from rootcase.config.settings import Settings
from rootcase.errors import UserError
from rootcase.runtime.connection import codec
from rootcase.runtime.connection.tls import CA, CERT, tls_of
from rootcase.runtime.embedded.server import LocalServer
from rootcase.telemetry import tracing
from rootcase.workflows.incident import display

CONNECT_TIMEOUT = timedelta(seconds=10)

# The SDK's core would otherwise print its warnings among a command's output.
core_logger = logging.getLogger("rootcase.temporal")
core_logger.addHandler(logging.NullHandler())


async def connect_local(server: LocalServer, keys: Sequence[bytes] | None = None) -> Client:
    """None for `keys` says that no payload there is encrypted."""
    await server.ready()
    try:
        client = await _connect(server.address, "default", keys)
    except (RuntimeError, TimeoutError):
        raise UserError(
            f"The Temporal server of this project does not answer at {server.address}.",
            "Restart `rootcase serve` or the worker if one is running, or else run the command again.",
        ) from None
    await _register_search_attributes(client)
    return client


async def connect_cluster(settings: Settings) -> Client:
    client = await reach_cluster(settings)
    await _register_search_attributes(client)
    return client


async def reach_cluster(settings: Settings) -> Client:
    """Connect, and change nothing there."""
    temporal = settings.temporal
    address = temporal.address or ""
    api_key = temporal.api_key.get_secret_value() if temporal.api_key else None
    tls = tls_of(temporal)
    try:
        client = await _connect(
            address, temporal.namespace, temporal.encryption_keys(), tls=tls, api_key=api_key
        )
        await client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace=client.namespace), timeout=CONNECT_TIMEOUT
        )
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            raise UserError(
                f"Temporal at {address} has no namespace {temporal.namespace!r}.",
                "Create it, or set TEMPORAL_NAMESPACE.",
            ) from None
        raise UserError(
            f"Temporal at {address} refused the connection: {error.message}.",
            "Check TEMPORAL_NAMESPACE and TEMPORAL_API_KEY.",
        ) from None
    except (RuntimeError, ValueError, TimeoutError) as error:
        core_logger.debug("Connecting failed: %s", error)
        # The SDK has one type for every failure, so only its words tell that TLS was the cause.
        if re.search(r"certificate|UnknownCA", str(error), re.IGNORECASE):
            raise UserError(
                f"Cannot connect to Temporal at {address}: a certificate was refused, or is missing.",
                f"Check {CA} and TEMPORAL_TLS_SERVER_NAME for the server's, and {CERT} for ours.",
            ) from None
        raise UserError(
            f"Cannot connect to Temporal at {address}.",
            "Check that TEMPORAL_ADDRESS is host:port, that the server is up, and TEMPORAL_TLS, "
            "TEMPORAL_API_KEY and any client certificate. Unset TEMPORAL_ADDRESS to use the embedded server.",
        ) from None
    return client


async def _connect(
    address: str,
    namespace: str,
    keys: Sequence[bytes] | None,
    tls: TLSConfig | bool | None = None,
    api_key: str | None = None,
) -> Client:
    interceptors: list[Interceptor] = []
    if tracing.enabled():
        from temporalio.contrib.opentelemetry import TracingInterceptor

        interceptors.append(TracingInterceptor())
    logs = LoggingConfig(filter=LoggingConfig.default.filter, forwarding=LogForwardingConfig(core_logger))
    connecting = Client.connect(
        address,
        namespace=namespace,
        tls=tls,
        api_key=api_key,
        data_converter=codec.PLAIN if keys is None else codec.data_converter(keys),
        interceptors=interceptors,
        runtime=Runtime(telemetry=TelemetryConfig(logging=logs), worker_heartbeat_interval=None),
    )
    return await asyncio.wait_for(connecting, CONNECT_TIMEOUT.total_seconds())


async def _register_search_attributes(client: Client) -> None:
    """Where this is refused, as in Temporal Cloud, workflows start without the attributes."""
    operator = client.operator_service
    with suppress(RPCError):
        known = await operator.list_search_attributes(
            ListSearchAttributesRequest(namespace=client.namespace), timeout=CONNECT_TIMEOUT
        )
        missing = {
            key.name: IndexedValueType.ValueType(key.indexed_value_type)
            for key in (display.ASSET, display.GRADE, display.STATUS)
            if key.name not in known.custom_attributes
        }
        if missing:
            await operator.add_search_attributes(
                AddSearchAttributesRequest(namespace=client.namespace, search_attributes=missing),
                timeout=CONNECT_TIMEOUT,
            )

"""How payloads and failures are written to Temporal: as JSON, and with AES-256-GCM when there is a key."""

import copy
import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from temporalio.api.common.v1 import Payload
from temporalio.api.failure.v1 import Failure
from temporalio.contrib.pydantic import PydanticPayloadConverter
from temporalio.converter import (
    DataConverter,
    DefaultFailureConverter,
    PayloadCodec,
    PayloadConverter,
    SerializationContext,
    WithSerializationContext,
)

from rootcase.errors import UserError

VARIABLE = "ROOTCASE_PAYLOAD_KEYS"
ENCODING = b"binary/encrypted"
KEY_ID = "encryption-key-id"
NONCE_BYTES = 12

logger = logging.getLogger(__name__)


class Keyring(PayloadCodec, WithSerializationContext):
    """The first key encrypts, and any decrypts. Plain payloads pass: old histories and the UI send those.

    It is used with no keys too. The SDK drops a signal that it cannot convert, so a worker that had lost its
    key would lose verdicts. An error here makes the workflow wait instead.
    """

    def __init__(self, keys: Sequence[bytes]) -> None:
        self._keys = {hashlib.sha256(b"rootcase key id" + key).hexdigest()[:12].encode(): key for key in keys}
        self._workflow = ""
        self._unreadable: dict[str, UserError] = {}

    def with_context(self, context: SerializationContext) -> Self:
        bound = copy.copy(self)
        bound._workflow = getattr(context, "workflow_id", None) or ""
        return bound

    def check(self, workflow_id: str) -> None:
        """Raises if this process could not read that workflow, for which a caller would wait for good."""
        if error := self._unreadable.pop(workflow_id, None):
            raise error

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [self._seal(each) for each in payloads] if self._keys else list(payloads)

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [self._open(each) if each.metadata.get("encoding") == ENCODING else each for each in payloads]

    def _seal(self, payload: Payload) -> Payload:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        name, key = next(iter(self._keys.items()))
        nonce = os.urandom(NONCE_BYTES)
        sealed = AESGCM(key).encrypt(nonce, payload.SerializeToString(), name)
        return Payload(metadata={"encoding": ENCODING, KEY_ID: name}, data=nonce + sealed)

    def _open(self, payload: Payload) -> Payload:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        name = payload.metadata.get(KEY_ID, b"")
        if name not in self._keys:
            shown = name[:12].decode(errors="replace")
            raise self._refuse(
                f"is encrypted with a key that is missing (id {shown})", f"Add it to {VARIABLE}."
            )
        nonce, sealed = payload.data[:NONCE_BYTES], payload.data[NONCE_BYTES:]
        try:
            return Payload.FromString(AESGCM(self._keys[name]).decrypt(nonce, sealed, name))
        except (InvalidTag, ValueError):
            fix = "Terminate the workflow. The next command starts another from the store."
            raise self._refuse("was changed after it was encrypted", fix) from None

    def _refuse(self, problem: str, fix: str) -> UserError:
        error = UserError(f"A payload of workflow {self._workflow or '(unknown)'} {problem}.", fix)
        if self._workflow not in self._unreadable:
            logger.warning("%s", error)
        self._unreadable[self._workflow] = error
        return error


class _Failures(DefaultFailureConverter):
    """Leaves out stack traces, which name the worker's folders."""

    def to_failure(
        self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure
    ) -> None:
        super().to_failure(exception, payload_converter, failure)
        failure.stack_trace = ""


class _SealedFailures(_Failures):
    """Moves the message into a payload, where the codec reaches it."""

    def to_failure(
        self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure
    ) -> None:
        super().to_failure(exception, payload_converter, failure)
        # A failure that is passed on brings its causes as they came, which may be from before the key.
        each: Failure | None = failure
        while each is not None:
            if not each.HasField("encoded_attributes"):
                [moved] = payload_converter.to_payloads([{"message": each.message, "stack_trace": ""}])
                each.encoded_attributes.CopyFrom(moved)
            each.message = "Encoded failure"
            each = each.cause if each.HasField("cause") else None


PLAIN = DataConverter(payload_converter_class=PydanticPayloadConverter, failure_converter_class=_Failures)


def data_converter(keys: Sequence[bytes]) -> DataConverter:
    failures = _SealedFailures if keys else _Failures
    return replace(PLAIN, payload_codec=Keyring(keys), failure_converter_class=failures)

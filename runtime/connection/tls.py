"""TLS to a Temporal cluster: its authority, and a client certificate."""

import os
from pathlib import Path

from temporalio.service import TLSConfig

from rootcase.config.files import read_text
from rootcase.config.settings import TemporalSettings
from rootcase.errors import UserError

CA = "TEMPORAL_TLS_SERVER_CA_CERT_PATH"
CERT = "TEMPORAL_TLS_CLIENT_CERT_PATH"
KEY = "TEMPORAL_TLS_CLIENT_KEY_PATH"
MAX_PEM_BYTES = 1_000_000


def tls_of(temporal: TemporalSettings) -> TLSConfig | bool | None:
    """None leaves it to the SDK, which turns TLS on when there is an API key to protect."""
    chosen = temporal.tls if "tls" in temporal.model_fields_set else None
    if not (temporal.tls_ca or temporal.tls_cert or temporal.tls_key or temporal.tls_server_name):
        return chosen
    if chosen is False:
        raise UserError("TLS to Temporal is off, but has settings.", "Unset TEMPORAL_TLS, or the others.")
    if bool(temporal.tls_cert) != bool(temporal.tls_key):
        raise UserError(
            "A client certificate needs its key, and a key its certificate.", f"Set {CERT} and {KEY}."
        )
    config = TLSConfig(
        server_root_ca_cert=_pem(temporal.tls_ca, CA, "CERTIFICATE"),
        client_cert=_pem(temporal.tls_cert, CERT, "CERTIFICATE"),
        client_private_key=_pem(temporal.tls_key, KEY, "PRIVATE KEY"),
        domain=temporal.tls_server_name,
    )
    if config.client_cert and config.client_private_key:
        _check_pair(config.client_cert, config.client_private_key)
    return config


def _pem(path: Path | None, variable: str, kind: str) -> bytes | None:
    if path is None:
        return None
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises on a name that is too long)
        # The value is not repeated, since it may be the key itself.
        raise UserError(f"{variable} names no file.", "Give the path of a PEM file.")
    text = read_text(path, limit_bytes=MAX_PEM_BYTES)
    if f"{kind}-----" not in text:
        raise UserError(f"{path} holds no {kind.lower()}.", f"Set {variable} to a PEM file that does.")
    return text.encode()


def _check_pair(certificate: bytes, key: bytes) -> None:
    """The SDK would report only that it could not connect."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        matches = x509.load_pem_x509_certificate(certificate).public_key() == (
            load_pem_private_key(key, None).public_key()
        )
    except TypeError:
        raise UserError("The client key has a passphrase.", "Remove it with `openssl pkey`.") from None
    except ValueError:
        raise UserError("The client certificate or its key is damaged.", f"Check {CERT} and {KEY}.") from None
    if not matches:
        raise UserError("The client key is not the certificate's.", f"Check {CERT} and {KEY}.")

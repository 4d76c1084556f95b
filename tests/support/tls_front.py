"""TLS in front of a Temporal server, as in Temporal Cloud: it wants a client certificate or an API key."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import hpack
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

NAME = "temporal.test"
PREFACE_BYTES, HEADERS_FRAME = 24, 1


def certify(folder, name, issuer=None):
    """Writes NAME.pem and NAME.key. With no issuer, it is an authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signing_key = issuer or (subject, key)
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(NAME)]), critical=False)
        .sign(signing_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / f"{name}.key").write_bytes(private)
    return subject, key


@asynccontextmanager
async def tls_front(folder, upstream, api_key=None):
    """Gives its address, and the headers of the calls that it let through."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    context.set_alpn_protocols(["h2"])
    if api_key is None:
        context.load_verify_locations(folder / "ca.pem")
        context.verify_mode = ssl.CERT_REQUIRED
    calls, relays = [], []

    async def requests(reader, writer):
        decoder = hpack.Decoder()
        writer.write(await reader.readexactly(PREFACE_BYTES))
        while head := await reader.readexactly(9):
            body = await reader.readexactly(int.from_bytes(head[:3]))
            if head[3] == HEADERS_FRAME:
                headers = dict(decoder.decode(body))
                if api_key and headers.get("authorization") != f"Bearer {api_key}":
                    return
                calls.append(headers)
            writer.write(head + body)

    async def answers(reader, writer):
        while data := await reader.read(65_536):
            writer.write(data)

    async def relay(copy, reader, writer):
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                await copy(reader, writer)
        finally:
            writer.close()

    async def accept(reader, writer):
        back, forth = await asyncio.open_connection(*upstream.split(":"))
        relays.append(asyncio.gather(relay(requests, reader, forth), relay(answers, back, writer)))

    server = await asyncio.start_server(accept, "127.0.0.1", 0, ssl=context)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", calls
    finally:
        server.close()
        for each in relays:
            each.cancel()
        await asyncio.gather(*relays, return_exceptions=True)

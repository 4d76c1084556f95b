"""A relay on loopback that keeps what a client sends, and can be cut."""

import socket
import threading
import zlib
from contextlib import suppress

GZIP = b"\x1f\x8b\x08"


class Wire:
    def __init__(self, port):
        self._far, self._sockets, self._sent = port, [socket.create_server(("127.0.0.1", 0))], []
        self.port = self._sockets[0].getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._sockets[0].accept()[0], socket.create_connection(("127.0.0.1", self._far))
                self._sockets += [near, far]
                self._sent.append(bytearray())
                for ends in ((near, far, self._sent[-1]), (far, near, bytearray())):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, sink, kept):
        with suppress(OSError):
            while chunk := source.recv(65536):
                kept += chunk
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    @property
    def sent(self):
        parts = [bytes(each) for each in self._sent]
        for zipped in (each for stream in list(parts) for each in stream.split(GZIP)[1:]):
            with suppress(zlib.error):
                parts.append(zlib.decompressobj(31).decompress(GZIP + zipped))
        return b"".join(parts).decode(errors="replace")

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

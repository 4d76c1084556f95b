"""Run by chdb's Python. It passes each statement on, and takes none of a request's settings."""

import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from chdb import session

engine, turn = session.Session("data"), threading.Lock()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        given = parse_qs(urlsplit(self.path).query).get("query", [""])[0]
        sql = given + self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        named = re.search(r"\sFORMAT (\w+)\s*$", sql)
        try:
            with turn:
                found = engine.query(sql[: named.start()] if named else sql, named[1] if named else "TSV")
            status, body = 200, found.bytes() if found else b""
        except Exception as error:
            status, body = 400, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

import signal
import sys

from conformance.engines import running

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with running(sys.argv[1], int(sys.argv[2])):
    print("Ready.", flush=True)
    signal.pause()

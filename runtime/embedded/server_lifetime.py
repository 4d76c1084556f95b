"""Runs a program for as long as standard input stays open, so that it cannot outlive its parent.

The operating system closes the pipe however the parent ends, even by SIGKILL. This file is run as
a script without site-packages, so it may import only the standard library.
"""

import os
import signal
import subprocess
import sys
import threading

PR_SET_PDEATHSIG = 1


def _die_with_warden() -> None:
    """Covers the warden itself being killed."""
    import ctypes

    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def main(command: list[str]) -> int:
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            preexec_fn=_die_with_warden if sys.platform == "linux" else None,
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 1

    def watch() -> None:
        os.read(0, 1)
        # Temporal commits before it answers, so this loses nothing, and a graceful stop takes seconds.
        child.kill()

    threading.Thread(target=watch, daemon=True).start()
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

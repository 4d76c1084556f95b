"""Runs a program in a process of its own, without paying for its imports each time.

Importing is most of what a short dbt or Rootcase command costs. So one process imports the program,
runs none of it, and forks for each command. The child has its own folder, environment, streams and
exit status, and no command sees another's state.
"""

import atexit
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path

from rootcase.telemetry import opt_out

TIMEOUT_SECONDS = 600
KEPT = ("HOME", "PATH", "LD_LIBRARY_PATH")
STREAMS = {1: "stdout", 2: "stderr"}


def _load_dbt():
    from dbt.cli.main import cli
    from dbt.contracts.graph import nodes

    for name in ("adapters.duckdb", "task.build", "task.freshness", "task.docs.generate"):
        import_module(f"dbt.{name}")
    # dbt derives these at first use, and keeps them.
    for node in (nodes.ModelNode, nodes.GenericTestNode, nodes.SingularTestNode):
        node.json_schema()
    atexit.register(gc.freeze)
    return cli


def _load_rootcase():
    from rootcase.starter.cli import main

    for name in ROOTCASE_MODULES:
        import_module(f"rootcase.{name}")
    os.register_at_fork(after_in_child=gc.enable)
    return main


LOADERS = {"dbt": _load_dbt, "rootcase": _load_rootcase}
ROOTCASE_MODULES = (
    *("starter.cli.definition", "starter.doctor.examination", "runtime.client", "runtime.connection.cluster"),
    *("activities.events.steps", "activities.proposals", "activities.verification", "activities.verdict"),
    *("activities.writeback", "activities.diagnosis"),
)


class Forking:
    """Starts on first use, and ends with the process that started it."""

    def __init__(self, program):
        self._program = program
        self._python = _of_python(os.environ)
        self._parent = None
        self._turn = threading.Lock()

    def run(self, arguments, cwd, env):
        """As `subprocess.run` with no input and captured text, or None if the caller must start afresh."""
        # Python reads its own variables only as it starts, and commands that overlap must not queue.
        if _of_python(env) != self._python or not self._turn.acquire(blocking=False):
            return None
        try:
            with tempfile.TemporaryDirectory() as folder:
                argv = [self._program, *map(str, arguments)]
                status = self._ask({"argv": argv, "cwd": str(Path(cwd).absolute()), "env": env, "to": folder})
                printed = [Path(folder, name).read_text(encoding="utf-8") for name in STREAMS.values()]
            return subprocess.CompletedProcess(argv, status, *printed)
        finally:
            self._turn.release()

    def _ask(self, request):
        if self._parent is None:
            self._parent = subprocess.Popen(
                [sys.executable, "-P", __file__, self._program],
                cwd=os.sep,
                # No test's own settings may reach the imports, which later tests share.
                env=self._python | {name: os.environ[name] for name in KEPT if name in os.environ},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        try:
            print(json.dumps(request, default=os.fspath), file=self._parent.stdin, flush=True)
            answer = self._parent.stdout.readline()
            assert answer, f"{self._program} could not be imported. See the captured stderr."
        except BaseException:
            # Or the next command would get this one's answer.
            self._parent.kill()
            self._parent = None
            raise
        return int(answer)


def _of_python(env):
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


def _serve(program):
    answers = os.dup(1)
    os.dup2(2, 1)
    gc.disable()
    opt_out.switch_off()
    main = LOADERS[program]()
    gc.freeze()
    sys.stdout.flush()
    while line := sys.stdin.readline():
        if child := os.fork():
            os.write(answers, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        else:
            os.close(answers)
            _become(**json.loads(line))
            sys.exit(main())
    os._exit(0)


def _become(argv, cwd, env, to):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, name in STREAMS.items():
        os.dup2(os.open(Path(to, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = argv
    signal.alarm(TIMEOUT_SECONDS)


if __name__ == "__main__":
    _serve(sys.argv[1])

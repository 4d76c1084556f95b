"""A process that imports dbt once, then runs one command for each line of JSON that it reads."""

import gc
import json
import os
import sys


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    gc.disable()
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager
    from dbt.cli.main import dbtRunner

    gc.freeze()
    for line in sys.stdin:
        request = json.loads(line)
        os.chdir(request["folder"])
        error = dbtRunner().invoke(request["arguments"]).exception
        # The adapter would otherwise hold the warehouse's lock until the process ends.
        if environment := DuckDBConnectionManager._ENV:
            environment.close()
        DuckDBConnectionManager.close_all_connections()  # type: ignore[no-untyped-call]
        os.chdir(os.sep)
        gc.collect()
        print(json.dumps({"error": str(error) if error else None}), file=answers, flush=True)


if __name__ == "__main__":
    main()

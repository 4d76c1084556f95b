"""Spark's Thrift server. It needs Java 17 or later on PATH."""

from conformance.engines import listens, process, programs

PACKAGES = ("pyspark", "dbt-spark[PyHive]")
TYPES = {"VARCHAR": "STRING", "JSON": "STRING"}
TABLE = "CREATE TABLE {name} USING parquet AS {rows}"
SPLIT = "(SELECT explode(split({}, ';')) AS line)", "split_part(line, '|', {})"
CONTROLS = ("spark.sql.thriftServer.queryTimeout = 60",)
SLOW = "select max(xxhash64(id)) as n from range(0, 100000000000, 1, 1)"
# Tiny tables, so that compiling, re-planning and keeping history would take most of the time.
SETTINGS = """ui.enabled=false log.level=WARN sql.session.timeZone=UTC sql.shuffle.partitions=1
    sql.adaptive.enabled=false sql.codegen.wholeStage=false sql.codegen.factoryMode=NO_CODEGEN
    sql.ui.retainedExecutions=1 sql.ui.explainMode=simple sql.maxPlanStringLength=200 default.parallelism=1
    sql.constraintPropagation.enabled=false broadcast.compress=false buffer.pageSize=1m"""


def output(port):
    login = {"method": "thrift", "user": "dbt", "host": "127.0.0.1", "port": port}
    return {"type": "spark", "schema": "analytics", "poll_interval": 0, **login}


def serve(folder, port):
    command = [
        *(programs("spark") / "spark-submit", "--master", "local[2]", "--driver-memory", "4g"),
        *(
            "--driver-java-options",
            "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=512M -Xss16m",
        ),
        *(part for each in SETTINGS.split() for part in ("--conf", f"spark.{each}")),
        *("--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2", "spark-internal"),
        *("--hiveconf", f"hive.server2.thrift.port={port}"),
        *("--hiveconf", "hive.server2.thrift.bind.host=127.0.0.1"),
    ]
    env = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_DRIVER_PYTHON": str(programs("spark") / "python")}
    return process(command, folder, lambda: listens(port), env)

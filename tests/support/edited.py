"""A project of separate chains, built healthy and then again with a different change in each chain."""

import shutil
import subprocess
from dataclasses import dataclass

from rootcase.cases.store import Store
from rootcase.proof.baseline.records import Baseline, Healthy
from rootcase.proof.code.record import record_code
from rootcase.proof.engine import verify
from rootcase.warehouse.dbt.results import check_of
from support.projects import DbtProject, make_project

ROWS = """select i::int as id, (100 + hash(i) % 900)::int as cents, ['a', 'b', 'c'][1 + i % 3] as code,
    'user' || i || '@canary.example' as email, date '2025-01-01' + (i // 20)::int as day
    from range({}, {}) r(i)"""
TABLES = ("orders", "late", "rekeyed", "copied")
CANARY = "user7@canary.example"
ORDERS = "{{ source('raw', 'orders') }}"
# Only dbt can compile this, since it asks the warehouse.
ASKED = f"""{{% set query = 'select max(id) from ' ~ source('raw', 'orders') %}}
    {{% set top = run_query(query)[0][0] if execute else 0 %}}
    -- depends_on: {ORDERS}
"""


def priced(expression="cents / 100", start="", rest=""):
    return f"{start}select\n    id,\n    {expression} as dollars,\n    code\nfrom {ORDERS}\n{rest}"


def is_cheap(model):
    return f"select 1 from {{{{ ref('{model}') }}}} having max(dollars) > 10"


def incremental(table, config="", since=">"):
    return f"""{{{{ config(materialized='incremental'{config}) }}}}
select id, cents, day from {{{{ source('raw', '{table}') }}}}
{{% if is_incremental() %}} where day {since} (select max(day) from {{{{ this }}}}) {{% endif %}}"""


def is_complete(model, table):
    return f"select id from {{{{ source('raw', '{table}') }}}} except select id from {{{{ ref('{model}') }}}}"


PROPERTIES = """
sources:
  - name: raw
    tables:
      - {name: orders, columns: [{name: email, tags: [pii]}]}
      - {name: late}
      - {name: rekeyed}
      - {name: copied}
seeds:
  - {name: staff, columns: [{name: email, tags: [pii]}]}
models:
  - name: coded
    columns:
      - name: code
        data_tests: [{accepted_values: {arguments: {values: [a, b, c]}}}]
      - name: dollars
        data_tests: [{not_null: {config: {error_if: "> 5000", warn_if: "> 5000"}}}]
  - {name: rekeyed, columns: [{name: id, data_tests: [unique]}]}
  - {name: copied, columns: [{name: id, data_tests: [unique]}]}
"""
MODELS = {
    "edited": priced(),
    "by_macro": priced("{{ dollars('cents') }}"),
    "by_var": priced("cents / {{ var('per_dollar') }}"),
    "asking": priced("{{ asked_dollars('cents') }}", ASKED, "where id <= {{ top }}"),
    "asking_edited": priced(start=ASKED, rest="where id <= {{ top }}"),
    "private": priced(rest=f"where email <> '{CANARY}'"),
    "swapped": "select * from {{ ref('old_parent') }}",
    "erroring": priced(),
    "uncompiled": priced(),
    "by_hand": priced(start="{{ config(materialized='table') }}\n"),
    "seeded": f"select id, cents * rate as dollars from {ORDERS} join {{{{ ref('rates') }}}} using (code)",
    "staffed": f"select id, cents * rate as dollars from {ORDERS} join {{{{ ref('staff') }}}} using (code)",
}
FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars:\n  per_dollar: 100\n",
    ".gitignore": "target\nlogs\n*.duckdb\n",
    "models/properties.yml": PROPERTIES,
    "macros/money.sql": "{% macro dollars(c) %}{{ c }} / 100{% endmacro %}\n",
    "macros/asked.sql": "{% macro asked_dollars(c) %}{{ c }} / 100{% endmacro %}\n",
    "seeds/rates.csv": "code,rate\na,0.01\nb,0.01\nc,0.01\n",
    "seeds/staff.csv": f"code,email,rate\na,{CANARY},0.01\nb,b@canary.example,0.01\n",
    **{f"models/{name}.sql": sql for name, sql in MODELS.items()},
    **{f"tests/{name}_is_cheap.sql": is_cheap(name) for name in MODELS},
    "models/old_parent.sql": priced(),
    "models/coded.sql": priced("nullif(cents, cents)"),
    "models/plain.sql": priced(),
    "tests/tightened.sql": is_cheap("plain"),
    "models/late.sql": incremental("late"),
    "tests/late_is_complete.sql": is_complete("late", "late"),
    "models/rekeyed.sql": incremental("rekeyed", ", unique_key='id'", ">="),
    "models/copied.sql": incremental("copied"),
    "models/windowed.sql": f"""{{{{ config(materialized='incremental') }}}}{ASKED}
        {{% if is_incremental() %}} with seen as (select max(day) as day from {{{{ this }}}}) {{% endif %}}
        select id, day from {{{{ source('raw', 'late') }}}} where id <= {{{{ top }}}} and
        {{% if is_incremental() %}} day > (from seen)
        {{% else %}} day >= '{{{{ var("from", "2020-01-01") }}}}'
        {{% endif %}}""",
    "models/recent.sql": """{{ config(materialized='incremental') }}
        select id from {{ source('raw', 'late') }} where
        {% if is_incremental() %} day >= '{{ var("from", "2025-01-31") }}'
        {% else %} day is not null {% endif %}""",
    "tests/recent_is_complete.sql": is_complete("recent", "late"),
    "tests/windowed_is_complete.sql": is_complete("windowed", "late"),
}
EDITS = [
    ("models/edited.sql", "/ 100", "/ 10"),
    ("macros/money.sql", "/ 100", "/ 10"),
    ("models/by_macro.sql", "    code", "    upper(code) as code"),
    ("dbt_project.yml", "100", "10"),
    ("macros/asked.sql", "/ 100", "/ 10"),
    ("models/asking.sql", "    code", "    upper(code) as code"),
    ("models/asking_edited.sql", "/ 100", "/ 10"),
    ("models/private.sql", "/ 100", "/ 10"),
    ("models/swapped.sql", "old_parent", "new_parent"),
    ("models/erroring.sql", "cents", "pence"),
    ("models/uncompiled.sql", "100", "{{ 1 // 0 if execute }}"),
    ("seeds/rates.csv", "b,0.01", "b,0.1"),
    ("seeds/staff.csv", "b@canary.example,0.01", "b@canary.example,0.1"),
    ("models/properties.yml", "[a, b, c]", "[a, b]"),
    ("models/properties.yml", '"> 5000"', '"> 5"'),
    ("tests/tightened.sql", "> 10", "> 9"),
    ("models/plain.sql", "select", "-- One row for each order.\nSELECT  "),
    ("models/late.sql", "id, cents", "id, cents + 0 as cents"),
    ("models/rekeyed.sql", ", unique_key='id'", ""),
]


def git(folder, *arguments):
    identity = ["-c", "user.name=Data team", "-c", "user.email=data@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Edit the project")
    return git(folder, "rev-parse", "HEAD")


@dataclass(frozen=True)
class Edited:
    """The project is a subfolder of its repository, and the changes are in one commit."""

    dbt: DbtProject
    commit: str

    @classmethod
    def build(cls, folder):
        create = "".join(f"create table raw.{name} as {ROWS.format(0, 600)};" for name in TABLES)
        project = make_project(folder / "repo" / "shop", FILES, sql=f"create schema raw; {create}")
        git(folder / "repo", "init")
        commit(folder / "repo")
        project.dbt("build", expect=0)
        for home in ("state", "baseline", "empty"):
            (folder / home).mkdir()
        shutil.copy(project.root / "target" / "manifest.json", folder / "state")
        with project.session() as session:
            nodes = session.project.nodes.values()
            healthy = [Healthy(asset=node.id, code=record_code(session, node)) for node in nodes]
            Baseline(Store(folder / "baseline")).put(healthy)

        for path, old, new in EDITS:
            text = (project.root / path).read_text()
            assert old in text, path
            (project.root / path).write_text(text.replace(old, new))
        (project.root / "models/old_parent.sql").unlink()
        project.write({"models/new_parent.sql": priced("cents / 10")})
        late = ROWS.format(800, 805)
        project.sql(
            "".join(f"insert into raw.{name} {ROWS.format(600, 700)};" for name in TABLES)
            + f"insert into raw.late select * replace (-id as id, day - 38 as day) from ({late});"
            + "insert into raw.copied select * from raw.copied where id between 650 and 655"
        )
        edited = cls(project, commit(folder / "repo"))
        project.dbt("build")
        project.sql("update by_hand set dollars = 99 where id in (3, 4)")
        return edited

    @property
    def folder(self):
        return self.dbt.root.parents[1]

    def investigate(self, name, history):
        """The finding for the check whose name starts so, and the queries that led to it."""
        baseline = Baseline(Store(self.folder / ("baseline" if history == "baseline" else "empty")))
        with self.dbt.session(state=str(self.folder / "state") if history == "state" else None) as session:
            nodes = session.project.nodes.values()
            node = min((node for node in nodes if node.name.startswith(name)), key=lambda node: node.name)
            (finding,) = verify(session, [check_of(node)], [], baseline)
            return finding, session.warehouse.log

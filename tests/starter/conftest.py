import pytest

from rootcase.cases.models.finding import Query
from rootcase.cases.store import Store
from rootcase.connectors.llm import template
from support.once import built_once
from support.projects import DbtProject, make_project
from support.sample_case import sample_case

FILES = {
    "models/schema.yml": """
        sources:
          - name: raw
            tables:
              - name: orders
              - name: customers
                columns:
                  - {name: email, tags: [pii]}
        models:
          - name: order_lines
            columns:
              - {name: order_id, data_tests: [unique]}
        exposures:
          - name: weekly_report
            type: dashboard
            owner: {name: finance}
            depends_on: ["ref('order_lines')"]
        """,
    "models/order_lines.sql": """
        select o.order_id, o.total, c.email
        from {{ source('raw', 'orders') }} o
        join {{ source('raw', 'customers') }} c on c.customer_id = o.customer_id
        """,
}
DATA = """
    create schema raw;
    create table raw.customers as
        select i as customer_id, 'user' || i || '@example.com' as email from range(20) t(i);
    create table raw.orders as
        select i as order_id, i % 20 as customer_id, i * 2 as total from range(60) t(i);
    insert into raw.customers select * from raw.customers where customer_id = 7;
"""


@pytest.fixture(scope="session")
def built_shop(tmp_path_factory):
    def build(root):
        make_project(root, FILES, DATA).dbt("build", expect=1)

    return DbtProject(built_once(tmp_path_factory, "starter-shop", build))


@pytest.fixture
def shop(built_shop, tmp_path):
    """A project whose last dbt run failed, because one customer was loaded twice."""
    return built_shop.copy(tmp_path / "my shop")


@pytest.fixture
def filed(tmp_path):
    """Stores a case in an otherwise empty project, for the commands that only read."""

    def store_case(**changes):
        root = make_project(tmp_path, {}).root
        case = sample_case(incident_urn="urn:li:incident:c0ffee12", **changes)
        case.diagnosis = case.diagnosis or template.write(case)
        store = Store(root / ".rootcase")
        store.add(case)
        store.put_queries(
            case.id,
            [
                Query(
                    id="q0000aaa1", purpose="Count\nthem", sql="select 42 -- all", columns=["n"], rows=[[42]]
                ),
                Query(id="q0000aaa2", purpose="Try", sql="select\nnonsense", error="No such\ncolumn"),
                Query(id="q0000aaa3", purpose="Look", sql="select 7", columns=["v"], rows=[["a\nselect 1;"]]),
            ],
        )
        return root

    return store_case

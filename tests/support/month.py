"""A month of cases, promotions and patrol passes, to fill the console's views."""

from datetime import timedelta

from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import Context, Cost, Event, Promotion, Verdict, now
from rootcase.cases.models.finding import Check, Recall
from rootcase.patrolling import history
from support.estate import fill, reads, schema, table
from support.sample_case import sample_case, sample_cause

CASES = 24
URN = "urn:li:assertion:unique-payments"
FAULTS = [
    ("payments", "payment_id", "raw.payments holds 12 extra copies of rows that share a payment_id."),
    ("orders", "total", "raw.orders.total is 100 times its usual size in 1,204 rows where region is 'west'."),
    ("customers", "email", "raw.customers.email is null in 310 rows, and was never null when healthy."),
]
NEWEST = ["investigating", "awaiting_verdict", "awaiting_verdict", "awaiting_verdict", "acknowledged"]


def fill_month(store):
    """Every fourth case is unexplained, and every third is a repeat that memory recognised."""
    for age in range(CASES):
        store.add(_case(age))
    rule = sample_cause().invariants[0]
    store.put_promotion(Promotion(urn=URN, case_id=f"c0ffee{CASES - 1}", invariant=rule, suite="{}"))
    for age in range(12):
        at, alarms = now() - timedelta(hours=6 * age), {"freshness": age * 7 % 4}
        history.record(store, history.Pass(id=f"p{age}", at=at, trigger="schedule", alarms=alarms))


def _case(age):
    name, column, summary = FAULTS[age % len(FAULTS)]
    opened = now() - timedelta(days=age * age // 22, minutes=2 + 13 * age)
    status = NEWEST[age] if age < len(NEWEST) else "resolved"
    took = {"diagnosis": 4 + age * 7 % 11, "verdict": 300 + 97 * age, "resolution": 3600 * (1 + age % 5)}
    reached = list(took)[: ["investigating", "awaiting_verdict", "acknowledged", "resolved"].index(status)]
    changes = {
        "id": f"c0ffee{age:02}",
        "status": status,
        "opened_at": opened,
        "causes": [sample_cause(asset=f"source.shop.raw.{name}", column=column, summary=summary)],
        "timeline": [Event(at=opened + timedelta(seconds=took[at]), stage=at, text=at) for at in reached],
        "verdict": Verdict(decision="acknowledge") if "verdict" in reached else None,
        "cost": Cost(warehouse_queries=9, write_backs=len(reached)),
    }
    if age % 4 == 3 or status == "investigating":
        changes |= {"grade": "unexplained", "causes": [], "context": Context() if age else None}
    elif age % 3 == 2:
        recall = Recall(source="urn:li:document:1", same_asset=True, proved=True)
        check = Check(id=URN, kind="assertion", name="payment_id is unique", assets=["model.shop.revenue"])
        changes |= {"recalls": [recall], "recurrence_of": f"c0ffee{CASES - 1}", "checks": [check]}
    return sample_case(**changes)


def fill_catalog(catalog):
    """`payroll` has an owner and PII, and feeds `costs`."""
    payroll, costs = table("hr.payroll"), table("finance.costs")
    fill(
        catalog,
        schema(payroll, "employee_id", "salary"),
        schema(costs, "total"),
        reads(costs, payroll),
        (payroll, models.OwnershipClass([models.OwnerClass("urn:li:corpGroup:people-ops", "DATAOWNER")])),
        (payroll, models.GlobalTagsClass([models.TagAssociationClass("urn:li:tag:pii")])),
    )

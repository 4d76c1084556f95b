"""A filled-in case, for tests of what is written about one."""

from rootcase.cases.models.case import AssetContext, Case, Context
from rootcase.cases.models.finding import Cause, Check, Evidence, Invariant, Observed, Replay, RuledOut, Slice
from rootcase.cases.models.remedy import Patch, Remedy

ORIGIN = "source.shop.raw.payments"
CHECK = "test.shop.totals_match"
WITNESS = "Each copy has an exact twin."
ASSUMPTION = "The join in stg_payments assumes one row for each payment_id."
EFFECT = "revenue loses 12 rows."


def asset(id, hops=1, owners=()):
    kind, _, name = id.split(".", 2)
    return AssetContext(id=id, urn=f"urn:li:dataset:{name}", name=name, type=kind, hops=hops, owners=owners)


def sample_cause(**changes):
    rule = Invariant(
        asset=ORIGIN,
        rule="unique",
        basis="structural",
        statement="payment_id is unique in raw.payments",
        sql="select payment_id from raw.payments group by 1 having count(*) > 1",
        columns=["payment_id"],
        violations=12,
    )
    cause = Cause(
        asset=ORIGIN,
        column="payment_id",
        kind="duplicates",
        grade="proven",
        summary="raw.payments holds 12 extra copies of rows that share a payment_id.",
        next_step="Remove the copies from raw.payments, then run dbt again.",
        rows=12,
        where="paid_on = '2026-03-14'",
        share=1.0,
        path=[ORIGIN, "model.shop.stg_payments", "model.shop.revenue", CHECK],
        invariants=[rule],
        repair="with the 12 extra copies removed",
        repair_sql={ORIGIN: "select distinct * from raw.payments"},
        replays=[Replay(check=CHECK, before=1340, after=0, passes=True, queries=["q0000aaa3"])],
        queries=["q0000aaa2"],
    )
    return cause.model_copy(update=changes)


def sample_case(**changes):
    evidence = Evidence(
        check=CHECK,
        failing_rows=1340,
        columns=["order_id", "gap"],
        sample=[["order-in-sample", 4.5]],
        queries=["q0000aaa1"],
    )
    suspect = RuledOut(
        asset="source.shop.raw.refunds",
        column="refund_id",
        suspicion="3 duplicate keys",
        reason="The check still fails without them.",
    )
    downstream = [
        asset("model.shop.stg_payments"),
        asset("model.shop.revenue", 2),
        asset("exposure.shop.weekly_report", 3, ["finance"]),
    ]
    case = Case(
        id="c0ffee12",
        status="awaiting_verdict",
        grade="proven",
        checks=[Check(id=CHECK, kind="test", name="totals_match", assets=["model.shop.revenue"])],
        evidence=[evidence],
        row_marks={CHECK: [1, 2, 3]},
        causes=[sample_cause()],
        ruled_out=[suspect],
        context=Context(
            origins=[asset(ORIGIN, 0, ["platform"])], blast_radius=downstream, owners=["platform"]
        ),
    )
    return case.model_copy(update=changes)


def sample_slice(**changes):
    return Slice(check=CHECK, asset=ORIGIN, rows=24, of=4000).model_copy(update=changes)


def sample_change(**changes):
    change = Observed(
        asset="source.shop.raw.rates",
        column="rate",
        summary="2 rates were altered",
        reason="could not be tested",
    )
    return change.model_copy(update=changes)


def sample_fix(cause=None, **changes):
    remedy = Remedy(
        id="patch_model",
        kind="patch_model",
        cause=(cause or sample_cause()).key,
        title="Keep one copy of each payment",
        patch=Patch(diff="--- a/m.sql\n+++ b/m.sql\n@@ -1 +1 @@\n-select\n+select distinct\n", files=[]),
        replays=[Replay(check=CHECK, before=1340, after=0, passes=True)],
        effects=[EFFECT],
    )
    return remedy.model_copy(update=changes)


def traced_case(**changes):
    """Proven, with all that can stand beside a cause."""
    fields = {"slices": [sample_slice()], "changes": [sample_change()], "remedies": [sample_fix()]}
    return sample_case(**fields | {"causes": [sample_cause(witness=WITNESS)]} | changes)


def assuming_case(**changes):
    """The data may be right, and the code has to follow it."""
    cause = Cause(
        asset=ORIGIN,
        column="payment_id",
        kind="fan_out",
        grade="verified",
        summary="12 payments in raw.payments have a second, different row.",
        assumption=ASSUMPTION,
        path=[ORIGIN, CHECK],
    )
    return traced_case(**{"grade": "verified", "causes": [cause], "remedies": [sample_fix(cause)]} | changes)


def unexplained_case(**changes):
    whole = sample_slice(asset="source.shop.raw.rates", rows=9, of=9, whole=True)
    fields = {"grade": "unexplained", "causes": [], "remedies": [], "slices": [sample_slice(), whole]}
    return traced_case(**fields | changes)

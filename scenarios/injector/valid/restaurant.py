"""Valid changes of the demo's business. Each keeps checks, items, payments, tips and shifts in agreement."""

from rootcase.scenarios.injector.change import Change
from rootcase.scenarios.injector.site import Form, Site
from rootcase.scenarios.injector.survey import one
from rootcase.scenarios.injector.valid.general import business_change, some, source
from rootcase.warehouse.sql.text import literal

FILES = {
    "models/service/current_wage_rates.sql": """select employee_id, hourly_rate, valid_from
from {{ ref('stg_wage_rates') }}
qualify rank() over (partition by employee_id order by valid_from desc) = 1
""",
    "models/service/closing_payments.sql": """with ranked as (
    select *, rank() over (partition by check_id order by paid_at desc) as lateness
    from {{ ref('stg_payments') }}
)
select check_id, method, paid_at from ranked where lateness = 1
""",
    "models/service/receipts.sql": """select payments.payment_id, payments.amount, tips.tip_amount
from {{ ref('stg_payments') }} as payments
left join {{ ref('stg_tips') }} as tips on payments.payment_id = tips.payment_id
""",
    "models/service/served_checks.sql": """select checks.check_id, checks.business_date, shifts.shift_id
from {{ ref('stg_checks') }} as checks
left join {{ ref('stg_shifts') }} as shifts
    on checks.server_id = shifts.employee_id and checks.business_date = shifts.business_date
""",
    "models/service/service.yml": """version: 2
models:
  - {name: current_wage_rates, columns: [{name: employee_id, data_tests: [unique]}]}
  - {name: closing_payments, columns: [{name: check_id, data_tests: [unique]}]}
  - {name: receipts, columns: [{name: payment_id, data_tests: [unique]}]}
  - {name: served_checks, columns: [{name: check_id, data_tests: [unique]}]}
""",
    "tests/a_day_fits_the_dining_room.sql": """select location_id, business_date, checks
from {{ ref('rpt_daily_sales') }}
where checks > 110
""",
}

_SALES = ("checks", "check_items", "payments", "tips")
_PICKED = "check_id in (from picked)"
_FRESH = 10**11
"""Above every id that the generator gives."""
_SETTLE = """
update pos.payments set amount = due.amount from (
    with subtotals as (
        select check_id, sum(quantity * unit_price) as subtotal from pos.check_items
        where check_id in (from picked) group by 1
    ), nets as (
        select distinct check_id, tax_rate, subtotal - round(subtotal * coalesce(discount_rate, 0), 2) as net
        from subtotals join pos.checks using (check_id) join pos.locations using (location_id)
    ), shares as (
        select payment_id, check_id, net + round(net * tax_rate, 2) as total,
            (total / count(*) over (partition by check_id))::decimal(10, 2) as part
        from nets join pos.payments using (check_id)
    )
    select payment_id, part + if(
        payment_id = max(payment_id) over (partition by check_id),
        total - sum(part) over (partition by check_id), 0
    ) as amount
    from shares
) due where due.payment_id = payments.payment_id"""


def _pick(site: Site, where: str) -> str:
    """Notes some new checks."""
    rows = f"{source(site, 'checks').new} and {where}"
    return f"create or replace temp table picked as select distinct check_id from pos.checks where {rows}"


def _location(site: Site) -> str:
    return f"location_id = {site.random.randint(1, 4)}"


def _new_day(site: Site) -> str:
    days = f"select list(distinct business_date) from pos.checks where {source(site, 'checks').new}"
    return literal(site.pick(sorted(one(site.db, days))[:-1]))


def new_channel(site: Site) -> Change:
    channel = site.pick(("delivery", "catering", "drive_through", "terrace", "dine_out", "bar_terrace"))
    where = site.pick((some(site, "check_id"), f"{_location(site)} and {some(site, 'check_id', [30, 60])}"))
    statements = (_pick(site, where), f"update pos.checks set channel = '{channel}' where {_PICKED}")
    story = "Some new checks come through a new channel"
    return business_change(
        site, story, statements, changed=["checks:channel"], trips=["channels_are_known"], counted=True
    )


def new_menu_category(site: Site) -> Change:
    category = site.pick(("brunch", "kids", "sharing", "cocktail"))
    statement = (
        f"insert into pos.menu_items by name select 200 + n as menu_item_id, 'Tasting plate ' || n as name, "
        f"'{category}' as category, 7.5 + n as price, {_new_day(site)} as launched_on "
        f"from range(1, {site.random.randint(2, 7)}) t(n)"
    )
    return business_change(
        site,
        "The menu has new dishes in a new category",
        [statement],
        changed=["menu_items:category"],
        trips=["menu_categories_are_known"],
        counted=True,
    )


def larger_orders(site: Site) -> Change:
    times = site.random.randint(3, 9)
    more = site.pick((str(times), f"({times} + hash(check_item_id) % 3)"))
    statements = (
        _pick(site, site.pick(("true", _location(site), f"business_date = {_new_day(site)}"))),
        f"update pos.check_items set quantity = quantity * {more} where {_PICKED}",
        _SETTLE,
    )
    return business_change(
        site,
        f"Parties ordered about {times} times as much, and paid for it",
        statements,
        changed=["check_items:quantity", "payments:amount"],
        trips=["average_check_is_plausible"],
    )


def higher_prices(site: Site) -> Change:
    factor = site.random.randint(125, 290) / 100
    dishes = site.pick(("true", "category = 'main'", some(site, "menu_item_id", [30])))
    statements = (
        _pick(site, "true"),
        f"update pos.menu_items set price = price * {factor} where {dishes}",
        "update pos.check_items set unit_price = price from pos.menu_items menu "
        f"where menu.menu_item_id = check_items.menu_item_id and {_PICKED}",
        _SETTLE,
    )
    return business_change(
        site,
        f"Menu prices rose {factor} times. New checks paid them, and old ones did not",
        statements,
        changed=["menu_items:price", "check_items:unit_price", "payments:amount"],
        assumed=["fct_item_sales"],
        trips=["items_sell_near_list_price", "average_check_is_plausible"],
    )


def longer_evenings(site: Site) -> Change:
    longer = f"to_minutes(({site.random.randint(150, 240)} + hash(check_id) % 90)::int)"
    times = ("checks:closed_at", "checks:loaded_at", "payments:paid_at", "tips:recorded_at")
    statements = [_pick(site, f"hour(opened_at) < 16 and {some(site, 'check_id', [10, 30])}")]
    for table, _, column in (name.partition(":") for name in times):
        statements.append(f"update pos.{table} set {column} = {column} + {longer} where {_PICKED}")
    story = "Some parties stayed for hours, and paid when they left"
    return business_change(site, story, statements, changed=times, trips=["checks_close_within_hours"])


def busier_days(site: Site) -> Change:
    """The added checks are other days' checks, under the day's own server and at other times."""
    location, day, days = _location(site), _new_day(site), site.random.randint(2, 4)
    first = f"date '2025-01-10' + {site.random.randrange(20)}"
    server = f"(select min(server_id) from pos.checks where {location} and business_date = {day})"
    statements = [
        "create or replace temp table picked as select distinct check_id, "
        f"to_days(({day} - business_date)::int) + to_seconds((hash(check_id) % 900)::int) as later "
        f"from pos.checks where {location} and business_date >= {first} and business_date < {first} + {days}"
    ]
    for table, ids, times, others in (
        (
            "checks",
            (),
            ("opened_at", "closed_at", "loaded_at"),
            (f"{day} as business_date", f"{server} as server_id"),
        ),
        ("check_items", ("check_item_id",), ("ordered_at",), ()),
        ("payments", ("payment_id",), ("paid_at",), ()),
        ("tips", ("tip_id", "payment_id"), ("recorded_at",), ()),
    ):
        values = [f"t.{name} + {_FRESH} as {name}" for name in ("check_id", *ids)]
        values += [*(f"{name} + later as {name}" for name in times), *others]
        statements.append(
            f"insert into pos.{table} select t.* replace ({', '.join(values)}) "
            f"from pos.{table} t join picked on picked.check_id = t.check_id"
        )
    story = f"One location served about {days + 1} times as many parties on one day"
    return business_change(
        site,
        story,
        statements,
        changed=_SALES,
        trips=["a_day_fits_the_dining_room", "weekly_pay_is_plausible"],
    )


def split_shifts(site: Site) -> Change:
    shifts = f"{source(site, 'shifts').new} and role = 'server' and {some(site, 'shift_id', [10, 30, 60])}"
    statements = (
        f"create or replace temp table picked as from hr.shifts where {shifts}",
        "update hr.shifts set clock_out = clock_in + interval 2 hour, break_minutes = null "
        "where shift_id in (select shift_id from picked)",
        f"insert into hr.shifts select * replace (shift_id + {_FRESH} as shift_id, "
        f"clock_in + interval {site.random.randint(135, 170)} minute as clock_in) from picked",
    )
    return business_change(
        site,
        "Some servers worked two shifts in a day",
        statements,
        changed=["shifts"],
        assumed=["served_checks"],
        counted=True,
    )


def topped_up_tips(site: Site) -> Change:
    tips = f"{source(site, 'tips').new} and amount_cents > 400 and {some(site, 'tip_id')}"
    statements = (
        "create or replace temp table picked as "
        f"select *, (50 + hash(tip_id) % 140)::int as added from pos.tips where {tips}",
        "update pos.tips set amount_cents = tips.amount_cents - added from picked "
        "where picked.tip_id = tips.tip_id",
        f"insert into pos.tips select * exclude (added) replace (tip_id + {_FRESH} as tip_id, "
        "added as amount_cents, recorded_at + to_seconds(added) as recorded_at) from picked",
    )
    return business_change(
        site,
        "Some guests added a second tip to a payment, and the processor settled both",
        statements,
        changed=["tips"],
        assumed=["receipts"],
        counted=True,
    )


def paid_together(site: Site) -> Change:
    statements = (
        _pick(site, some(site, "check_id", [30, 60, 100])),
        "update pos.payments set paid_at = last.paid_at from "
        f"(select check_id, max(paid_at) as paid_at from pos.payments where {_PICKED} group by 1) last "
        "where last.check_id = payments.check_id",
    )
    return business_change(
        site,
        "Guests who split a check paid in the same second",
        statements,
        changed=["payments"],
        assumed=["closing_payments"],
    )


def two_raises_in_a_day(site: Site) -> Change:
    day = _new_day(site)
    rates = f"valid_to is null and valid_from < {day} and {some(site, 'wage_rate_id', [5, 10, 25])}"
    statements = [
        f"create or replace temp table picked as from hr.wage_rates where {rates}",
        f"update hr.wage_rates set valid_to = {day} where wage_rate_id in (select wage_rate_id from picked)",
    ]
    for step, end in ((1, day), (2, "null")):
        statements.append(
            f"insert into hr.wage_rates select * replace (wage_rate_id + {step * _FRESH} as wage_rate_id, "
            f"hourly_rate + {step / 2} as hourly_rate, {day} as valid_from, {end} as valid_to) from picked"
        )
    return business_change(
        site,
        "Some wages were raised twice on one day, and the first raise ended as it began",
        statements,
        changed=["wage_rates"],
        assumed=["current_wage_rates"],
    )


def self_service(site: Site) -> Change:
    where = f"channel = 'takeaway' and {site.pick(('true', _location(site)))}"
    statements = (_pick(site, where), f"update pos.checks set server_id = null where {_PICKED}")
    return business_change(
        site,
        "Takeaways are now ordered at a kiosk, with no server",
        statements,
        changed=["checks:server_id"],
        trips=["not_null_fct_checks_server_id"],
        counted=True,
    )


def closed_for_a_day(site: Site) -> Change:
    location, day = _location(site), _new_day(site)
    statements = (
        _pick(site, f"{location} and business_date = {day}"),
        *(f"delete from pos.{table} where {_PICKED}" for table in _SALES),
        f"delete from hr.shifts where {location} and clock_in::date = {day}",
    )
    return business_change(
        site,
        "One location was closed for a day, with no sales and no shifts",
        statements,
        changed=(*_SALES, "shifts"),
        trips=["every_location_reports_every_day"],
    )


FORMS: dict[str, tuple[Form, ...]] = {
    "new_value": (new_channel, new_menu_category),
    "real_rise": (larger_orders, higher_prices, longer_evenings),
    "growth": (busier_days,),
    "second_row": (split_shifts, topped_up_tips),
    "tie": (paid_together, two_raises_in_a_day),
    "optional_value": (self_service,),
    "closure": (closed_for_a_day,),
}

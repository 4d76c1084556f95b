"""An invented online grocer: its assets and cases as plain data, which the labels are read from."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Asset:
    name: str
    schema: str
    """`dashboard` for a dashboard."""
    domain: str
    owner: str | None
    description: str
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each column, with the `table.column`s that feed it."""
    pii: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    shows: tuple[str, ...] = ()

    @property
    def urn(self):
        if self.schema == "dashboard":
            return f"urn:li:dashboard:(looker,dashboards.{list(ASSETS).index(self.name)})"
        return f"urn:li:dataset:(urn:li:dataPlatform:snowflake,grocer.{self.schema}.{self.name},PROD)"

    @property
    def parents(self):
        return {*self.shows, *(source.split(".")[0] for fed in self.columns.values() for source in fed)}


def table(path, domain, owner, description, columns, terms=()):
    """A column is `name`, or `name<table.column+table.column`. A leading `*` marks it as PII."""
    schema, name = path.split(".")
    parsed = [column.partition("<") for column in columns.split()]
    fed = {own.lstrip("*"): tuple(filter(None, sources.split("+"))) for own, _, sources in parsed}
    pii = tuple(own[1:] for own, _, _ in parsed if own.startswith("*"))
    return Asset(name, schema, domain, owner, description, fed, pii, terms)


def dashboard(name, domain, owner, *shows):
    return Asset(name, "dashboard", domain, owner, "", shows=shows)


INGEST, CORE, GROWTH, PEOPLE = "Ingestion Team", "Core Analytics", "Growth Team", "People Ops"
FLEET, TREASURY = "Fleet Analytics", "Treasury"
ROLES = STEWARD, CONTROLLER = "Compensation Steward", "Group Controller"
OWNERS = (INGEST, CORE, GROWTH, PEOPLE, FLEET, TREASURY, *ROLES)

# fmt: off
ASSETS = {asset.name: asset for asset in (
    table("raw.shop_customers", "Sales", INGEST, "Accounts, as the web shop exports them",
          "customer_id *email *phone country"),
    table("raw.shop_orders", "Sales", INGEST, "Checkouts, as the web shop exports them",
          "order_id customer_id total_cents coupon_code"),
    table("raw.fx_rates", "Finance", TREASURY, "Exchange rates from the central bank", "currency rate"),
    table("staging.stg_customers", "Sales", CORE, "Cleaned accounts",
          "customer_id<shop_customers.customer_id *email<shop_customers.email "
          "country<shop_customers.country"),
    table("staging.stg_orders", "Sales", CORE, "Cleaned checkouts",
          "order_id<shop_orders.order_id customer_id<shop_orders.customer_id "
          "amount<shop_orders.total_cents coupon_code<shop_orders.coupon_code"),
    table("marts.dim_customers", "Sales", CORE, "One row for each customer",
          "customer_id<stg_customers.customer_id *email<stg_customers.email country<stg_customers.country"),
    table("marts.fct_orders", "Sales", CORE, "One row for each order",
          "order_id<stg_orders.order_id customer_id<stg_orders.customer_id "
          "amount_eur<stg_orders.amount+fx_rates.rate"),
    table("marts.daily_revenue", "Finance", CONTROLLER, "Takings by day",
          "day net_revenue<fct_orders.amount_eur", ("Net Revenue",)),
    table("marts.promo_usage", "Marketing", GROWTH, "How often each voucher was redeemed",
          "coupon_code<stg_orders.coupon_code redemptions"),
    table("marts.churn_scores", "Sales", GROWTH, "How likely an account is to leave",
          "customer_id<dim_customers.customer_id score<dim_customers.country", ("Attrition Risk",)),
    dashboard("Executive Revenue", "Finance", CONTROLLER, "daily_revenue"),
    dashboard("Customer Retention", "Sales", GROWTH, "churn_scores"),

    table("raw.hr_employees", "HR", PEOPLE, "Staff records",
          "employee_id *full_name *iban hourly_rate department"),
    table("raw.timesheets", "HR", PEOPLE, "Clocked shifts", "employee_id hours"),
    table("marts.payroll", "HR", STEWARD, "Monthly salary payments",
          "employee_id<hr_employees.employee_id *iban<hr_employees.iban "
          "gross_pay<hr_employees.hourly_rate+timesheets.hours"),
    table("marts.headcount", "HR", PEOPLE, "Staff by department",
          "department<hr_employees.department staff<hr_employees.employee_id"),
    dashboard("Workforce Overview", "HR", PEOPLE, "headcount"),

    table("raw.ad_spend_feed", "Marketing", INGEST, "Hourly export from the ad network", "campaign_id cost"),
    table("raw.web_sessions", "Marketing", INGEST, "Visits to the site",
          "session_id *ip_address utm_campaign"),
    table("staging.stg_ad_spend", "Marketing", GROWTH, "Cleaned advertising costs",
          "campaign_id<ad_spend_feed.campaign_id spend<ad_spend_feed.cost"),
    table("marts.campaign_roi", "Marketing", GROWTH, "Return on each campaign",
          "campaign_id<stg_ad_spend.campaign_id+web_sessions.utm_campaign spend<stg_ad_spend.spend "
          "visits<web_sessions.session_id", ("Acquisition Cost",)),
    table("marts.newsletter_list", "Marketing", GROWTH, "Subscribers to the weekly mail",
          "*email<dim_customers.email"),
    dashboard("Marketing Performance", "Marketing", GROWTH, "campaign_roi"),

    table("raw.carrier_scans", "Logistics", INGEST, "Barcode events from couriers",
          "parcel_id scanned_at depot"),
    table("raw.stock_counts", "Logistics", FLEET, "Shelf counts", "sku quantity"),
    table("marts.shipments", "Logistics", FLEET, "One row for each parcel",
          "parcel_id<carrier_scans.parcel_id delivered_at<carrier_scans.scanned_at "
          "depot<carrier_scans.depot"),
    table("marts.delivery_times", "Logistics", FLEET, "Minutes from door to door",
          "minutes<shipments.delivered_at"),
    table("marts.inventory_levels", "Logistics", FLEET, "What is on hand",
          "sku<stock_counts.sku on_hand<stock_counts.quantity"),
    dashboard("Delivery SLA", "Logistics", FLEET, "delivery_times"),

    table("raw.supplier_invoices", "Finance", TREASURY, "Bills from growers", "invoice_id due_on owed"),
    table("marts.accounts_payable", "Finance", None, "What is still to pay",
          "balance<supplier_invoices.owed"),
)}
# fmt: on


@dataclass(frozen=True)
class Incident:
    id: str
    status: str
    origin: str
    column: str | None
    kind: str
    checked: str
    check: str
    summary: str


# fmt: off
INCIDENTS = (
    Incident("a1f04c7e", "awaiting_verdict", "ad_spend_feed", None, "stale_table", "campaign_roi",
             "campaign_roi is fresh", "ad_spend_feed was last written 31 hours ago, and is due every hour."),
    Incident("b27d9e10", "acknowledged", "carrier_scans", "parcel_id", "duplicates", "shipments",
             "unique_shipments_parcel_id", "carrier_scans holds 412 extra copies of rows."),
    Incident("c3885ab2", "awaiting_verdict", "timesheets", "hours", "nulls", "payroll",
             "not_null_payroll_gross_pay", "timesheets.hours is null in 57 rows."),
    Incident("d4e61f93", "resolved", "fx_rates", "rate", "scale", "daily_revenue",
             "daily_revenue_in_range", "fx_rates.rate is 100 times too large in 9 rows."),
    Incident("e5b03d48", "dismissed", "stock_counts", "quantity", "nulls", "inventory_levels",
             "not_null_inventory_levels_on_hand", "stock_counts.quantity is null in 3 rows."),
)
# fmt: on
OPEN = tuple(each for each in INCIDENTS if each.status in ("awaiting_verdict", "acknowledged"))


def above(name, column=None):
    if column:
        sources = [source.split(".") for source in ASSETS[name].columns[column]]
    else:
        sources = [(parent, None) for parent in ASSETS[name].parents]
    return {found for source in sources for found in (source[0], *above(*source))}


def below(name, column=None):
    """A dashboard has no column lineage, so any column of what it shows reaches it."""
    if column is None:
        return {other for other in ASSETS if name in above(other)}
    found = {asset.name for asset in ASSETS.values() if name in asset.shows}
    for asset in ASSETS.values():
        for own, sources in asset.columns.items():
            if f"{name}.{column}" in sources:
                found |= {asset.name, *below(asset.name, own)}
    return found

{{ config(alias='CustomerAccounts') }}

with customers as (
    select * from {{ ref('customer_history') }} where dbt_valid_to is null
),

activity as (
    select customer_key, count(*) as order_count, sum(order_total) as spend
    from {{ ref('orders') }}
    group by 1
)

select
    c.customer_key as "CustomerKey",
    c.segment as "Segment",
    g.region as "Region",
    c.balance as "Balance",
    coalesce(a.order_count, 0) as "Lifetime Orders",
    coalesce(a.spend, 0) as "Lifetime Spend"
from customers c
left join {{ ref('base_geography') }} g on g.nation_key = c.nation_key
left join activity a on a.customer_key = c.customer_key

with entries as (
    select * from {{ ref('ledger_entries') }}
),

monthly as (
    select
        {{ month_of('e.order_date') }} as order_month,
        a."Region" as region,
        sum(e.amount) filter (where e.entry_type = 'sale') as billed,
        sum(e.amount) as revenue
    from entries e
    inner join {{ ref('customer_accounts') }} a on a."CustomerKey" = e.customer_key
    group by 1, 2
)

select *, sum(revenue) over (partition by region order by order_month) as revenue_to_date
from monthly

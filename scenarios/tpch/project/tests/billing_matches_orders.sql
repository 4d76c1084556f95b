with billed as (
    select order_month, sum(billed) as amount from {{ ref('monthly_revenue') }} group by 1
),

ordered as (
    select {{ month_of('order_date') }} as order_month, sum(order_total) as amount
    from {{ ref('orders') }}
    group by 1
)

select order_month, billed.amount as billed, ordered.amount as ordered
from ordered
full join billed using (order_month)
where abs(coalesce(billed.amount, 0) - coalesce(ordered.amount, 0)) > 0.0001 * coalesce(ordered.amount, 0)

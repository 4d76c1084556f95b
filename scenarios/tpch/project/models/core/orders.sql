with orders as (
    select * from {{ ref('orders_sequenced') }}
),

line_totals as (
    select
        order_key,
        count(*) as line_count,
        sum(net_amount + tax_amount) as lines_total,
        min(ship_date) as first_ship_date
    from {{ ref('order_lines') }}
    group by 1
),

final as (
    select orders.*, line_totals.* exclude (order_key)
    from orders
    left join line_totals on line_totals.order_key = orders.order_key
)

select * from final

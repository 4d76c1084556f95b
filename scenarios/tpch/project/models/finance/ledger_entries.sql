with lines as (
    select l.*, o.order_date, o.customer_key
    from {{ ref('order_lines') }} l
    inner join {{ ref('orders') }} o on o.order_key = l.order_key
),

sales as (
    select order_key, line_number, customer_key, order_date, 'sale' as entry_type,
        net_amount + tax_amount as amount
    from lines
),

refunds as (
    select order_key, line_number, customer_key, order_date, 'refund' as entry_type,
        -(net_amount + tax_amount) as amount
    from lines
    where is_returned
)

select * from sales
union all
select * from refunds

with orders as (
    select * from {{ ref('base_orders') }}
),

sequenced as (
    select
        *,
        row_number() over by_customer as order_sequence,
        order_date - lag(order_date) over by_customer as days_since_last_order
    from orders
    window by_customer as (partition by customer_key order by order_date, order_key)
)

select sequenced.*, clerks.k_desk as sales_desk
from sequenced
left join {{ source('erp', 'clerk') }} clerks on clerks.k_clerk = sequenced.clerk_code

with lines as (
    select * from {{ ref('base_lines') }}
),

discounted as (
    select *, {{ discounted('list_amount', 'discount_rate') }} as net_amount from lines
),

taxed as (
    select *, cast(net_amount * tax_rate as decimal(18, 4)) as tax_amount from discounted
)

select * from taxed

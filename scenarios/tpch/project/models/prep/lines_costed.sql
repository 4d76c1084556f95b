with lines as (
    select * from {{ ref('lines_priced') }}
),

offers as (
    select * from {{ ref('base_offers') }}
),

modes as (
    select * from {{ ref('ship_modes') }}
),

joined as (
    select
        lines.*,
        offers.brand,
        offers.unit_price,
        lines.quantity * offers.unit_cost as cost_amount,
        modes.freight_class,
        cast(lines.weight_kg * modes.rate_per_kg as decimal(18, 2)) as freight_amount
    from lines
    left join offers using (part_code, supplier_key)
    left join modes on modes.ship_mode = lines.ship_mode
)

select * from joined

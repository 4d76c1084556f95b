with subtotals as (
    select check_id, cast(sum(line_amount) as decimal(12, 2)) as subtotal
    from {{ ref('stg_check_items') }}
    group by check_id
),

discounted as (
    select
        checks.*,
        subtotals.subtotal,
        subtotals.subtotal - round(subtotals.subtotal * checks.discount_rate, 2) as net_sales
    from {{ ref('stg_checks') }} as checks
    left join subtotals on checks.check_id = subtotals.check_id
    where checks.status = 'closed'
)

select discounted.*, locations.region, round(discounted.net_sales * locations.tax_rate, 2) as tax
from discounted
left join {{ ref('stg_locations') }} as locations on discounted.location_id = locations.location_id

with items as (
    select location_id, business_date, sum(line_amount) as item_sales
    from {{ ref('fct_item_sales') }}
    group by location_id, business_date
),

checks as (
    select location_id, business_date, sum(subtotal) as check_sales
    from {{ ref('fct_checks') }}
    group by location_id, business_date
)

select checks.location_id, checks.business_date, checks.check_sales, items.item_sales
from checks
left join items on checks.location_id = items.location_id and checks.business_date = items.business_date
where checks.check_sales <> coalesce(items.item_sales, 0)

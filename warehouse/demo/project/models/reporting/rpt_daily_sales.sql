with sales as (
    select location_id, business_date, count(*) as checks, sum(guests) as guests, sum(net_sales) as net_sales
    from {{ ref('fct_checks') }}
    group by location_id, business_date
),

labour as (
    select location_id, business_date, sum(wages) as labour_cost
    from {{ ref('fct_shifts') }}
    group by location_id, business_date
)

select
    sales.business_date,
    sales.location_id,
    locations.location_name,
    sales.checks,
    sales.guests,
    sales.net_sales,
    round(sales.net_sales / sales.checks, 2) as average_check,
    labour.labour_cost
from sales
left join labour on sales.location_id = labour.location_id and sales.business_date = labour.business_date
left join {{ ref('stg_locations') }} as locations on sales.location_id = locations.location_id

with locations as (
    select distinct location_id from {{ ref('rpt_daily_sales') }}
),

days as (
    select cast(unnest(generate_series(min(business_date), max(business_date), interval 1 day)) as date) as day
    from {{ ref('rpt_daily_sales') }}
)

select locations.location_id, days.day as business_date
from locations
cross join days
left join {{ ref('rpt_daily_sales') }} as sales
    on locations.location_id = sales.location_id and days.day = sales.business_date
where sales.net_sales is null or sales.labour_cost is null

with shares as (
    select
        *,
        tip_points / sum(tip_points) over (partition by location_id, business_date) as tip_share
    from {{ ref('fct_shifts') }}
)

select
    shares.employee_id,
    {{ pay_week('shares.business_date') }} as pay_week,
    sum(shares.hours) as hours,
    sum(shares.wages) as wages,
    sum(cast(shares.tip_share * coalesce(pool.payable_tips, 0) as decimal(12, 2))) as tips
from shares
left join {{ ref('fct_tip_pool') }} as pool
    on shares.location_id = pool.location_id and shares.business_date = pool.business_date
group by 1, 2

-- The tips that we share out are the tips that the card processor paid us.
select
    coalesce(pool.location_id, settlements.location_id) as location_id,
    coalesce(pool.business_date, settlements.business_date) as business_date,
    pool.pooled_tips,
    settlements.settled_tips
from {{ ref('fct_tip_pool') }} as pool
full join {{ ref('fct_card_settlements') }} as settlements
    on pool.location_id = settlements.location_id and pool.business_date = settlements.business_date
where coalesce(pool.pooled_tips, 0) <> coalesce(settlements.settled_tips, 0)

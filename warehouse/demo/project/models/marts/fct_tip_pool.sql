select
    tips.location_id,
    tips.business_date,
    tips.tips,
    tips.pooled_tips,
    tips.pooled_tips - coalesce(settlements.fees_on_tips, 0) as payable_tips
from {{ ref('int_daily_tips') }} as tips
left join {{ ref('fct_card_settlements') }} as settlements
    on tips.location_id = settlements.location_id and tips.business_date = settlements.business_date

select checks.location_id, checks.business_date, count(*) as tips, sum(tips.tip_amount) as pooled_tips
from {{ ref('stg_tips') }} as tips
inner join {{ ref('stg_checks') }} as checks on tips.check_id = checks.check_id
group by checks.location_id, checks.business_date

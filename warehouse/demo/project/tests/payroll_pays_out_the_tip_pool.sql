-- Each share is rounded to a cent, so a week may be out by a little.
with pooled as (
    select {{ pay_week('business_date') }} as pay_week, sum(payable_tips) as payable_tips
    from {{ ref('fct_tip_pool') }}
    group by 1
),

paid as (
    select pay_week, sum(tips) as paid_tips
    from {{ ref('fct_payroll') }}
    group by pay_week
)

select pooled.pay_week, pooled.payable_tips, paid.paid_tips
from pooled
left join paid on pooled.pay_week = paid.pay_week
where abs(pooled.payable_tips - coalesce(paid.paid_tips, 0)) > 0.001 * pooled.payable_tips

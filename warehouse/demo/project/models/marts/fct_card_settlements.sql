{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='business_date') }}

select
    checks.location_id,
    checks.business_date,
    count(*) as payments,
    sum(payments.amount) as settled_sales,
    sum(payments.settled_tip) as settled_tips,
    round(sum(payments.settled_tip * methods.fee_basis_points) * 0.0001, 2) as fees_on_tips
from {{ ref('stg_payments') }} as payments
inner join {{ ref('payment_methods') }} as methods on payments.method = methods.method
inner join {{ ref('stg_checks') }} as checks on payments.check_id = checks.check_id
where methods.is_card
{% if is_incremental() %}
    -- The processor can amend a settlement for a week.
    and checks.business_date > (select max(business_date) - 7 from {{ this }})
{% endif %}
group by checks.location_id, checks.business_date

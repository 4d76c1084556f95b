select
    totals.check_id,
    totals.location_id,
    totals.region,
    totals.server_id,
    totals.business_date,
    case when extract(hour from totals.opened_at) < 16 then 'lunch' else 'dinner' end as meal,
    date_diff('minute', totals.opened_at, totals.closed_at) as minutes_open,
    totals.channel,
    totals.guests,
    totals.subtotal,
    totals.net_sales,
    totals.tax,
    totals.net_sales + totals.tax as total,
    coalesce(payments.paid, 0) as paid
from {{ ref('int_check_totals') }} as totals
left join {{ ref('int_check_payments') }} as payments on totals.check_id = payments.check_id

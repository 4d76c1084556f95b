select check_id, location_id, business_date, total, paid
from {{ ref('fct_checks') }}
where total <> paid

select shift_id, employee_id, business_date, hourly_rate
from {{ ref('fct_shifts') }}
where hourly_rate is null or hourly_rate not between 10 and 60

select wage_rate_id, employee_id, hourly_rate, valid_from, coalesce(valid_to, date '9999-12-31') as valid_to
from {{ source('hr', 'wage_rates') }}

select
    shift_id,
    employee_id,
    location_id,
    role,
    cast(clock_in as date) as business_date,
    cast((date_diff('minute', clock_in, clock_out) - coalesce(break_minutes, 0)) / 60 as decimal(8, 2)) as hours
from {{ source('hr', 'shifts') }}

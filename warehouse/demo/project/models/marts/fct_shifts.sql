select
    shifts.shift_id,
    shifts.employee_id,
    shifts.location_id,
    shifts.business_date,
    shifts.role,
    shifts.hours,
    rates.hourly_rate,
    round(shifts.hours * rates.hourly_rate, 2) as wages,
    shifts.hours * roles.tip_points as tip_points
from {{ ref('stg_shifts') }} as shifts
left join {{ ref('job_roles') }} as roles on shifts.role = roles.role
left join {{ ref('stg_wage_rates') }} as rates
    on shifts.employee_id = rates.employee_id
    and shifts.business_date >= rates.valid_from
    and shifts.business_date < rates.valid_to

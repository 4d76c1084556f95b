select distinct checks.server_id, checks.business_date
from {{ ref('fct_checks') }} as checks
where checks.server_id is not null and not exists (
    select 1
    from {{ ref('fct_shifts') }} as shifts
    where shifts.employee_id = checks.server_id and shifts.business_date = checks.business_date
)

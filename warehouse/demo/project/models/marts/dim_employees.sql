select
    employees.employee_id,
    employees.full_name,
    employees.email,
    employees.role,
    roles.department,
    employees.location_id,
    employees.hired_on
from {{ ref('stg_employees') }} as employees
left join {{ ref('job_roles') }} as roles on employees.role = roles.role

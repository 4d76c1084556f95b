select employee_id, location_id, full_name, lower(email) as email, role, hired_on
from {{ source('hr', 'employees') }}

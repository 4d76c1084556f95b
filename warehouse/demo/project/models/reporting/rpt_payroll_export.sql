select
    payroll.pay_week,
    payroll.employee_id,
    employees.full_name,
    employees.email,
    employees.department,
    payroll.hours,
    payroll.wages,
    payroll.tips,
    payroll.wages + payroll.tips as gross_pay
from {{ ref('fct_payroll') }} as payroll
left join {{ ref('dim_employees') }} as employees on payroll.employee_id = employees.employee_id

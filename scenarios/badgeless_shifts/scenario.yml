title: The time clock records shifts for nobody
story: >-
  After a firmware update, the Old Town time clock records a second punch for each cook, with no
  badge number. These shifts belong to no employee and have no wage, and dbt skips payroll.
fault:
  sql:
    - |
      insert into hr.shifts
      select * replace (
          shift_id + 50 as shift_id, null as employee_id, clock_in + interval 1 minute as clock_in
      )
      from hr.shifts
      where location_id = 2 and role = 'cook' and clock_in >= getvariable('first_new_date')
check: not_null_fct_shifts_employee_id
causes:
  - {asset: source.restaurant.hr.shifts, column: employee_id, kind: nulls, grade: verified}

name: Time clock
invariants:
  - asset: hr.shifts
    meaning: Every shift is worked by someone.
    not_null: employee_id
  - asset: hr.shifts
    meaning: A shift ends after it starts.
    expression: clock_out > clock_in
  - asset: hr.wage_rates
    meaning: An employee has one wage at a time.
    sql: |
      select earlier.wage_rate_id
      from {{ source('hr', 'wage_rates') }} as earlier
      inner join {{ source('hr', 'wage_rates') }} as later
          on earlier.employee_id = later.employee_id and earlier.valid_from < later.valid_from
      where earlier.valid_to is null or earlier.valid_to > later.valid_from

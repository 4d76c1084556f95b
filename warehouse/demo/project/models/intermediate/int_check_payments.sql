{{ config(materialized='ephemeral') }}

select check_id, count(*) as payments, sum(amount) as paid
from {{ ref('stg_payments') }}
group by check_id

-- Terminals send a check again when an upload times out. The latest copy wins.
with ranked as (
    select *, row_number() over (partition by check_id order by loaded_at desc) as recency
    from {{ source('pos', 'checks') }}
)

select
    check_id,
    location_id,
    server_id,
    business_date,
    opened_at,
    closed_at,
    channel,
    table_number,
    guests,
    coalesce(discount_rate, 0) as discount_rate,
    status
from ranked
where recency = 1

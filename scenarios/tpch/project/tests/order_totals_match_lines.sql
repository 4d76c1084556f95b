-- The ERP rounds each line down to the cent, twice.
select order_key, order_date, order_total, lines_total
from {{ ref('orders') }}
where abs(order_total - coalesce(lines_total, 0)) > 0.25

select order_key, line_number, quantity, unit_price, list_amount
from {{ ref('order_lines') }}
where abs(list_amount - quantity * unit_price) > 0.01

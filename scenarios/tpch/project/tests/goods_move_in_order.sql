select l.order_key, l.line_number, o.order_date, l.ship_date, l.receipt_date
from {{ ref('order_lines') }} l
inner join {{ ref('orders') }} o on o.order_key = l.order_key
where l.ship_date <= o.order_date or l.receipt_date <= l.ship_date

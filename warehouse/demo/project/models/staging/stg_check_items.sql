select
    check_item_id,
    check_id,
    menu_item_id,
    quantity,
    unit_price,
    quantity * unit_price as line_amount,
    note,
    ordered_at
from {{ source('pos', 'check_items') }}

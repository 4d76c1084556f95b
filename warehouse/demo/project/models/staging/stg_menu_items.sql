select menu_item_id, name as item_name, category, price as list_price, launched_on
from {{ source('pos', 'menu_items') }}

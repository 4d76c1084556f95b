select menu_item_id, item_name, category, list_price, launched_on, menu_item_id >= 100 as is_special
from {{ ref('stg_menu_items') }}

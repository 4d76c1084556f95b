select
    items.check_item_id,
    items.check_id,
    checks.location_id,
    checks.business_date,
    items.menu_item_id,
    menu.category,
    items.quantity,
    items.line_amount,
    items.unit_price - menu.list_price as price_override
from {{ ref('stg_check_items') }} as items
inner join {{ ref('stg_checks') }} as checks on items.check_id = checks.check_id
left join {{ ref('stg_menu_items') }} as menu on items.menu_item_id = menu.menu_item_id
where checks.status = 'closed'

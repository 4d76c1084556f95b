select
    cast(date_trunc('week', sales.business_date) as date) as week,
    menu.menu_item_id,
    menu.item_name,
    menu.category,
    menu.is_special,
    sum(sales.quantity) as sold,
    sum(sales.line_amount) as gross_sales
from {{ ref('fct_item_sales') }} as sales
inner join {{ ref('dim_menu_items') }} as menu on sales.menu_item_id = menu.menu_item_id
group by 1, 2, 3, 4, 5

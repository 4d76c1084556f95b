insert into pos.locations
select
    location_id,
    ['Harbour', 'Old Town', 'Riverside', 'Market Square'][1 + (location_id - 1) % 4]
        || if(location_id > 4, ' ' || ((location_id + 3) // 4), ''),
    region,
    tax_rate,
    date_of(-200 - pick('opened', location_id, 1500))
from sites
where getvariable('start') = 0;

-- In order of popularity. Nobody orders the last one.
create temp table menu as
select *, date_of(-180) as launched_on
from (values
    (1, 'House burger', 'main', 16.50), (2, 'Draught lager', 'drink', 7.00),
    (3, 'Fries', 'side', 5.50), (4, 'Lemonade', 'drink', 4.25),
    (5, 'Roast chicken', 'main', 21.00), (6, 'House red', 'drink', 10.00),
    (7, 'Caesar salad', 'starter', 11.50), (8, 'Fish tacos', 'main', 17.75),
    (9, 'Espresso', 'drink', 3.50), (10, 'Calamari', 'starter', 13.00),
    (11, 'Mushroom risotto', 'main', 19.00), (12, 'Cheesecake', 'dessert', 9.00),
    (13, 'Margarita', 'drink', 12.50), (14, 'Tomato soup', 'starter', 8.00),
    (15, 'Grilled salmon', 'main', 26.00), (16, 'Seasonal greens', 'side', 6.50),
    (17, 'Chocolate torte', 'dessert', 9.50), (18, 'Ribeye', 'main', 42.00),
    (19, 'Sorbet', 'dessert', 6.75), (20, 'Champagne', 'drink', 85.00),
    (21, 'Catering tray', 'main', 120.00)
) as items (menu_item_id, name, category, price)
union all
-- Two specials are launched each Monday and sold for that week.
select
    100 + week * 2 + n,
    one_of('style', week * 2 + n, ['Braised', 'Smoked', 'Charred', 'Glazed', 'Crispy']) || ' '
        || one_of('dish', week * 2 + n, ['lamb', 'trout', 'duck', 'squash', 'pork belly', 'aubergine'])
        || ', week ' || (week + 1),
    'main',
    18 + pick('special price', week * 2 + n, 12),
    date_of(week * 7)
from (select distinct day // 7 as week from days), range(2) as specials (n);

insert into pos.menu_items
select * from menu
where getvariable('start') = 0 or launched_on >= date_of(getvariable('start'))
order by menu_item_id;

create temp table new_checks as
with trade as (
    select
        day,
        location_id,
        tax_rate,
        round(
            54 * footfall
            * [0.75, 0.8, 0.9, 1.0, 1.3, 1.4, 1.05][1 + day % 7]
            * (1 + 0.5 * day / (day + 400))
            * (0.92 + 0.16 * draw('weather', day * 10000 + location_id))
        )::integer as checks
    from days, sites
),
numbered as (
    select day, location_id, tax_rate, unnest(range(1, checks + 1)) as n from trade
),
drawn as (
    select
        *,
        (day::bigint * 10000 + location_id) * 1000 + n as check_id,
        -- The sum of two draws peaks in the middle of lunch or dinner.
        draw('early', check_id) + draw('late', check_id) as spread,
        date_of(day) + to_seconds(floor(
            if(draw('meal', check_id) < 0.38, 11 + 1.75 * spread, 16.5 + 2.5 * spread) * 3600
        )::integer) as opened_at,
        case
            when draw('channel', check_id) < 0.74 then 'dine_in'
            when draw('channel', check_id) < 0.9 then 'bar'
            else 'takeaway'
        end as channel,
        if(channel = 'dine_in', 1 + floor(6 * draw('guests', check_id) ** 1.8)::integer, 1) as guests,
        one_of('server', check_id, list_filter([1, 2, 3, 4, 5, 6], lambda p: (day + p) % 3 <> 0)) as post
    from numbered
)
select
    day,
    tax_rate,
    check_id,
    location_id,
    employee_id as server_id,
    opened_at,
    opened_at + to_minutes(if(channel = 'takeaway', 8, 30) + pick('stay', check_id, 15 + 10 * guests))
        as closed_at,
    channel,
    if(channel = 'dine_in', 1 + pick('table', check_id, 24), null) as table_number,
    guests,
    if(draw('offer', check_id) < 0.08, one_of('discount', check_id, [0.10, 0.15, 0.20]), null)
        as discount_rate,
    if(draw('void', check_id) < 0.015, 'voided', 'closed') as status
from drawn
inner join roster using (day, location_id, post);

-- A terminal sends a few checks twice. Staging keeps the later copy.
insert into pos.checks
select
    check_id, location_id, server_id, date_of(day), opened_at, closed_at, channel, table_number,
    guests, discount_rate, status, closed_at + to_minutes(2 + 15 * attempt)
from new_checks, range(2) as attempts (attempt)
where attempt = 0 or draw('sent twice', check_id) < 0.004
order by check_id, attempt;

create temp table new_items as
with lines as (
    select day, check_id, opened_at, unnest(range(guests + pick('extras', check_id, 3))) as line
    from new_checks
),
drawn as (
    select
        check_id * 10 + line as check_item_id,
        check_id,
        if(
            draw('special', check_item_id) < 0.07,
            100 + day // 7 * 2 + pick('which special', check_item_id, 2),
            1 + floor(20 * draw('item', check_item_id) ** 1.9)::integer
        ) as menu_item_id,
        1 + floor(3 * draw('quantity', check_item_id) ** 6)::integer as quantity,
        if(
            draw('noted', check_item_id) < 0.05,
            one_of('note', check_item_id, ['rush', 'to share', 'allergy', 'serve last']),
            null
        ) as note,
        opened_at + to_seconds(30 + 50 * line) as ordered_at
    from lines
)
select check_item_id, check_id, menu_item_id, quantity, price as unit_price, note, ordered_at
from drawn
inner join menu using (menu_item_id);

insert into pos.check_items select * from new_items order by check_item_id;

create temp table new_payments as
with bills as (
    select
        check_id,
        closed_at,
        channel,
        subtotal - round(subtotal * coalesce(discount_rate, 0), 2) as net,
        net + round(net * tax_rate, 2) as total,
        if(guests > 1 and draw('split', check_id) < 0.15, 2, 1) as parts
    from new_checks
    inner join (
        select check_id, sum(quantity * unit_price)::decimal(10, 2) as subtotal from new_items group by all
    ) using (check_id)
    where status = 'closed'
)
select
    check_id * 10 + part as payment_id,
    check_id,
    case
        when draw('method', payment_id) < 0.62 then 'credit'
        when draw('method', payment_id) < 0.82 then 'debit'
        when draw('method', payment_id) < 0.97 then 'cash'
        else 'gift_card'
    end as method,
    case
        when parts = 1 then total when part = 1 then round(total * 0.5, 2) else total - round(total * 0.5, 2)
    end as amount,
    if(
        method in ('credit', 'debit') and draw('tipped', payment_id) < if(channel = 'takeaway', 0.4, 0.95),
        round(amount * one_of('tip', payment_id, [10, 15, 15, 18, 18, 18, 20, 20, 20, 25]))::integer,
        0
    ) as tip_cents,
    closed_at - to_seconds(40 * (parts - part)) as paid_at
from bills, range(1, 3) as split (part)
where part <= parts;

insert into pos.payments
select
    payment_id,
    check_id,
    method,
    amount,
    if(
        method in ('credit', 'debit'),
        json_object(
            'brand', one_of('brand', payment_id, ['visa', 'visa', 'visa', 'mastercard', 'mastercard', 'amex']),
            'entry', one_of('entry', payment_id, ['tap', 'tap', 'chip']),
            'settlement', json_object('tip_cents', tip_cents)
        ),
        null
    ),
    paid_at
from new_payments
order by payment_id;

insert into pos.tips
select payment_id * 10 + 1, payment_id, check_id, tip_cents, paid_at + interval 20 second
from new_payments
where tip_cents > 0
order by payment_id;

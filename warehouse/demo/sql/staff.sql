-- A location has 16 posts. Each changes hands every few months, and its holder gets regular raises.
create temp table roster as
with posts as (
    select
        location_id,
        post::integer as post,
        location_id * 100 + post as post_id,
        case
            when post <= 6 then 'server' when post <= 8 then 'bartender' when post <= 10 then 'host'
            when post <= 12 then 'busser' else 'cook'
        end as role,
        120 + pick('tenure', post_id, 240) as tenure,
        pick('served', post_id, tenure) as served
    from sites, range(1, 17) as numbers (post)
)
select
    day,
    location_id,
    post,
    role,
    (1 + (day + served) // tenure)::bigint * 1000000 + post_id as employee_id,
    (day + served) % tenure as days_employed,
    days_employed // 90 as raises
from days, posts;

insert into hr.employees
select
    employee_id,
    location_id,
    one_of('given', employee_id, [
        'Ana', 'Ben', 'Chloe', 'Dev', 'Elif', 'Femi', 'Grace', 'Hugo', 'Ines', 'Jun', 'Kofi', 'Lena'
    ]) || ' ' || one_of('family', employee_id, [
        'Alder', 'Birch', 'Cedar', 'Elm', 'Hazel', 'Juniper', 'Larch', 'Maple', 'Rowan', 'Willow'
    ]) as full_name,
    if(
        draw('no email', employee_id) < 0.06,
        null,
        lower(replace(full_name, ' ', '.')) || '.' || employee_id || '@example.com'
    ),
    role,
    date_of(day - days_employed)
from roster
where day = 0 or days_employed = 0
order by day, employee_id;

create temp table new_rates as
select
    employee_id * 10 + raises as wage_rate_id,
    employee_id,
    case role when 'cook' then 21 when 'bartender' then 14 when 'server' then 12 else 15 end
        + 0.25 * pick('rate', employee_id, 8) + 0.5 * raises as hourly_rate,
    date_of(day - days_employed % 90) as valid_from
from roster
where day = 0 or days_employed % 90 = 0;

insert into hr.wage_rates select *, null from new_rates order by valid_from, employee_id;

-- A raise closes the rate before it. valid_to is exclusive.
update hr.wage_rates
set valid_to = new_rates.valid_from
from new_rates
where wage_rates.wage_rate_id = new_rates.wage_rate_id - 1;

-- Everyone has every third day off.
insert into hr.shifts
with worked as (
    select
        *,
        (day::bigint * 10000 + location_id) * 100 + post as shift_id,
        date_of(day) + to_minutes(if(post % 2 = 0, 615, 870) + pick('in', shift_id, 50)) as clock_in,
        330 + pick('length', shift_id, 200) as minutes
    from roster
    where (day + post) % 3 <> 0
)
select
    shift_id, employee_id, location_id, role, clock_in, clock_in + to_minutes(minutes),
    if(minutes > 390, 30, null)
from worked
order by shift_id;

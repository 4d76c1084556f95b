-- Every random value is a hash of the seed, a label and a row's key, so a day holds the same rows
-- whichever call loads it. The generator sets the variables.
create temp macro draw(label, key) as
    (hash(xor(hash(key::bigint), hash(label || getvariable('seed')))) >> 11) / 9007199254740992.0;
create temp macro pick(label, key, n) as floor(draw(label, key) * n)::integer;
create temp macro one_of(label, key, choices) as choices[1 + pick(label, key, len(choices))];
create temp macro date_of(day) as getvariable('first_date') + day::integer;

create temp table days as
select range::integer as day from range(getvariable('start'), getvariable('stop'));

create temp table sites as
select
    range::integer as location_id,
    ['north', 'south', 'east', 'west'][1 + (location_id - 1) % 4] as region,
    [0.0725, 0.0825, 0.06, 0.095][1 + (location_id - 1) % 4]::decimal(5, 4) as tax_rate,
    0.75 + 0.5 * draw('footfall', location_id) as footfall
from range(1, getvariable('locations') + 1);

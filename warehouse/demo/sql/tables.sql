-- The raw tables. Like most landing tables, they have no constraints.
create schema if not exists pos;
create schema if not exists hr;

create table if not exists pos.locations (
    location_id integer, name varchar, region varchar, tax_rate decimal(5, 4), opened_on date
);
create table if not exists pos.menu_items (
    menu_item_id integer, name varchar, category varchar, price decimal(8, 2), launched_on date
);
create table if not exists pos.checks (
    check_id bigint, location_id integer, server_id bigint, business_date date,
    opened_at timestamp, closed_at timestamp, channel varchar, table_number integer,
    guests integer, discount_rate decimal(3, 2), status varchar, loaded_at timestamp
);
create table if not exists pos.check_items (
    check_item_id bigint, check_id bigint, menu_item_id integer, quantity integer,
    unit_price decimal(8, 2), note varchar, ordered_at timestamp
);
create table if not exists pos.payments (
    payment_id bigint, check_id bigint, method varchar, amount decimal(10, 2),
    details json, paid_at timestamp
);
create table if not exists pos.tips (
    tip_id bigint, payment_id bigint, check_id bigint, amount_cents integer, recorded_at timestamp
);
create table if not exists hr.employees (
    employee_id bigint, location_id integer, full_name varchar, email varchar, role varchar, hired_on date
);
create table if not exists hr.wage_rates (
    wage_rate_id bigint, employee_id bigint, hourly_rate decimal(6, 2), valid_from date, valid_to date
);
create table if not exists hr.shifts (
    shift_id bigint, employee_id bigint, location_id integer, role varchar,
    clock_in timestamp, clock_out timestamp, break_minutes integer
);

-- Where the generator stopped. The dbt project does not read it.
create schema if not exists generator;
create table if not exists generator.state (next_day integer, scale integer, seed bigint);

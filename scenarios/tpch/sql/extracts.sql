-- TPC-H, with what a real export has besides: text keys, a struct, JSON, and nulls that mean something.
create temp macro tpch(name) as table from read_parquet(getvariable('folder') || '/' || name || '.parquet');
create temp macro part_code(part) as 'P' || lpad(part::varchar, 8, '0');

create temp view new_orders as
select
    o_orderkey, o_custkey, o_orderstatus, o_totalprice, o_orderdate, o_orderpriority, o_clerk,
    {
        'channel': ['web', 'web', 'phone', 'edi', 'edi'][1 + o_orderkey % 5],
        'is_gift': o_orderkey % 23 = 0
    } as o_origin,
    case when o_orderkey % 7 = 0 then 'PROMO' || (1 + o_custkey % 4) end as o_promotion
from tpch('orders')
where o_orderdate >= getvariable('start') and o_orderdate < getvariable('stop');

create temp view new_lines as
select
    l_orderkey, l_linenumber, part_code(l_partkey) as l_partcode, l_suppkey,
    l_quantity, l_extendedprice, l_discount, l_tax, l_returnflag,
    l_shipdate, l_commitdate, l_receiptdate, l_shipmode,
    json_object('instructions', l_shipinstruct, 'weight_kg', l_quantity * (1 + l_partkey % 8) / 4) as l_parcel,
    (o_orderdate + interval 20 hour + to_minutes(l_orderkey % 180))::timestamp as l_exported_at
from tpch('lineitem')
join new_orders on o_orderkey = l_orderkey;

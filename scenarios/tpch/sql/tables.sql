create schema erp;
create schema crm;

create table erp.orders as from new_orders limit 0;
create table erp.lineitem as from new_lines limit 0;
create table erp.region as select r_regionkey, r_name from tpch('region');
create table erp.nation as select n_nationkey, n_name, n_regionkey from tpch('nation');

create table erp.part as
select part_code(p_partkey) as p_partcode, p_name, p_brand, p_type, p_size, p_retailprice from tpch('part');

create table erp.partsupp as
select part_code(ps_partkey) as ps_partcode, ps_suppkey, ps_availqty, ps_supplycost from tpch('partsupp');

create table erp.supplier as select s_suppkey, s_name, s_nationkey, s_acctbal from tpch('supplier');

create table erp.clerk as
select distinct
    o_clerk as k_clerk,
    ['Inside sales', 'Key accounts', 'Export', 'Trade counter'][1 + right(o_clerk, 9)::integer % 4] as k_desk
from tpch('orders')
order by k_clerk;

create table crm."Customer" as
select
    c_custkey as "CustomerId", c_name as "Name", c_phone as "Phone", c_nationkey as "NationId",
    c_mktsegment as "Market Segment", c_acctbal as "Balance"
from tpch('customer');

create table crm."CreditHold" as
select c_custkey as "CustomerId", case when c_acctbal < -900 then 'collections' else 'overdue' end as "Reason"
from tpch('customer')
where c_acctbal < -600;

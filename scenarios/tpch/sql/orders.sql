insert into erp.orders from new_orders order by o_orderdate, o_orderkey;
insert into erp.lineitem from new_lines order by l_exported_at, l_orderkey, l_linenumber;

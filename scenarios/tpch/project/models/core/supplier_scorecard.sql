with deliveries as (
    select
        supplier_key,
        count(*) as lines_shipped,
        avg(case when is_late then 1 else 0 end) as late_share
    from {{ ref('order_lines') }}
    group by 1
)

select d.*, s.s_name as supplier_name, g.region
from deliveries d
left join {{ source('erp', 'supplier') }} s on s.s_suppkey = d.supplier_key
left join {{ ref('base_geography') }} g on g.nation_key = s.s_nationkey

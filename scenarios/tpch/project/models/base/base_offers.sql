with offers as (
    select * from {{ source('erp', 'partsupp') }}
),

parts as (
    select * from {{ source('erp', 'part') }}
)

select
    ps_partcode as part_code,
    ps_suppkey as supplier_key,
    ps_supplycost as unit_cost,
    p_brand as brand,
    p_retailprice as unit_price
from offers
inner join parts on p_partcode = ps_partcode

{{ config(materialized='ephemeral') }}

select n.n_nationkey as nation_key, n.n_name as nation, r.r_name as region
from {{ source('erp', 'nation') }} n
left join {{ source('erp', 'region') }} r on r.r_regionkey = n.n_regionkey

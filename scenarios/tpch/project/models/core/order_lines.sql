{{ config(materialized='incremental', incremental_strategy='append') }}

with lines as (
    select * from {{ ref('lines_costed') }}
    {% if is_incremental() %}
    where exported_at > (select max(exported_at) from {{ this }})
    {% endif %}
),

final as (
    select *, receipt_date > commit_date + {{ var('grace_days') }} as is_late from lines
)

select * from final

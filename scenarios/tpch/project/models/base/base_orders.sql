with source as (
    select * from {{ source('erp', 'orders') }}
),

renamed as (
    select
        o_orderkey as order_key,
        o_custkey as customer_key,
        o_clerk as clerk_code,
        o_orderdate as order_date,
        o_orderstatus as status_code,
        split_part(o_orderpriority, '-', 2) as priority,
        o_origin.channel as channel,
        o_promotion as promotion,
        o_totalprice as order_total
    from source
)

select * from renamed

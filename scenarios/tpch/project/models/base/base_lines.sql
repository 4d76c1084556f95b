with source as (
    select * from {{ source('erp', 'lineitem') }}
),

renamed as (
    select
        l_orderkey as order_key,
        l_linenumber as line_number,
        l_partcode as part_code,
        l_suppkey as supplier_key,
        l_quantity as quantity,
        l_extendedprice as list_amount,
        l_discount as discount_rate,
        l_tax as tax_rate,
        l_returnflag = 'R' as is_returned,
        l_shipmode as ship_mode,
        l_shipdate as ship_date,
        l_commitdate as commit_date,
        l_receiptdate as receipt_date,
        cast(l_parcel ->> '$.weight_kg' as decimal(10, 2)) as weight_kg,
        l_exported_at as exported_at
    from source
)

select * from renamed

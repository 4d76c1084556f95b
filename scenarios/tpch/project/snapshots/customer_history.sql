{% snapshot customer_history %}
{{ config(schema='history', unique_key='customer_key', strategy='check', check_cols='all') }}

select
    "CustomerId" as customer_key,
    "NationId" as nation_key,
    "Market Segment" as segment,
    "Balance" as balance
from {{ source('crm', 'customers') }}
{% endsnapshot %}

with accounts as (
    select * from {{ ref('customer_accounts') }}
),

in_good_standing as (
    select * from accounts
    where "CustomerKey" not in (select "CustomerId" from {{ source('crm', 'credit_holds') }})
)

select
    "CustomerKey" as customer_key,
    "Region" as region,
    rank() over (partition by "Region" order by "Lifetime Spend" desc) as spend_rank
from in_good_standing

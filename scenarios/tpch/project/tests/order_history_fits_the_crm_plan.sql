-- The CRM's plan stores nine orders for each account, pooled.
select avg("Lifetime Orders") as orders_per_account
from {{ ref('customer_accounts') }}
having avg("Lifetime Orders") > 9

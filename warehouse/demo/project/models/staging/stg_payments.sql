select
    payment_id,
    check_id,
    method,
    amount,
    details ->> '$.brand' as card_brand,
    {{ cents_to_dollars("cast(details ->> '$.settlement.tip_cents' as integer)") }} as settled_tip,
    paid_at
from {{ source('pos', 'payments') }}

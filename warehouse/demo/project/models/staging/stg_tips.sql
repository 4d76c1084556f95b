select tip_id, payment_id, check_id, {{ cents_to_dollars('amount_cents') }} as tip_amount, recorded_at
from {{ source('pos', 'tips') }}

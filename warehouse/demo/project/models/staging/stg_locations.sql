select location_id, name as location_name, region, tax_rate, opened_on
from {{ source('pos', 'locations') }}

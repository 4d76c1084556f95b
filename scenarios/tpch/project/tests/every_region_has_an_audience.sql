select distinct a."Region"
from {{ ref('customer_accounts') }} a
where not exists (select 1 from {{ ref('campaign_audience') }} c where c.region = a."Region")

from support.shop_fixtures import built_shop, learned_shop, shop_with_baseline  # noqa: F401

"""A made-up furniture shop: its products, and two weeks of an A/B test as its analytics would export them."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import product
from random import Random

from esltr.core.files import Json
from esltr.sandbox.searchers import browse, purchase
from esltr.sandbox.simulate import DAYS, FIRST_DAY, PAGE, Traffic

MATERIALS = (
    "oak pine ash teak birch walnut maple cherry steel glass marble rattan bamboo linen velvet leather"
)
KINDS = "desk chair shelf bench stool table sofa bed lamp mirror cabinet wardrobe dresser rack crate tray"
STYLES = "small wide folding painted rustic low tall plain round antique"
PRODUCTS_A_QUERY = 15


def products(seed: int) -> list[Json]:
    """Shoppers want those with a high `rating`. The log knows a product by its `sku`, and not its `id`."""
    chance, kinds = Random(seed), list(product(MATERIALS.split(), KINDS.split())) * PRODUCTS_A_QUERY
    return [
        {
            "id": f"p{number}",
            "sku": 500_000 + 7 * number,
            "title": " ".join([*chance.sample(STYLES.split(), chance.randrange(3)), material, kind]),
            "rating": round(1 + 4 * chance.random() ** 2, 1),
        }
        for number, (material, kind) in enumerate(kinds)
    ]


def exports(stock: list[Json], searches: int, seed: int) -> Iterator[tuple[str, Json]]:
    """Each row, with the name of its file.

    The group `control` sees the shortest titles first, as BM25 ranks them, and `by-rating` the best products.
    Orders come from the back end, which knows the visit but not the search.
    """
    truth: dict[str, dict[str, float]] = {}
    for each in sorted(stock, key=lambda each: len(each["title"].split())):
        query = " ".join(each["title"].split()[-2:])
        truth.setdefault(query, {})[str(each["sku"])] = (each["rating"] - 1) / 4
    chance, visits = Random(f"shop-{seed}"), Traffic.drawn(truth, searches, "position", seed, 0.6).sessions
    for number, queries in enumerate(visits):
        visit, group = f"v{number}", chance.choice(["control", "by-rating"])
        for turn, query in enumerate(queries):
            time = FIRST_DAY + timedelta(seconds=DAYS * 86_400 * number // len(visits), minutes=3 * turn)
            worth, request = truth[query], {"request_id": f"{visit}-{turn}"}
            page = sorted(worth, key=lambda sku: -worth[sku] * (group != "control"))[:PAGE]
            about = {"visit_id": visit, "shown_at": time, "term": query, "ab_variant": group}
            for slot, sku in enumerate(page, 1):
                result = {"article_no": sku, "slot": slot, "source": "esltr-simulation"}
                yield "impressions", request | about | result
            for click in browse("position", [worth[sku] for sku in page], chance):
                sku, time = page[click.place], time + timedelta(seconds=chance.randint(3, 15))
                yield "clicks", request | {"clicked_at": time, "article_no": sku}
                if bought := purchase(sku, worth[sku], chance):
                    order = {
                        "order_no": f"o-{visit}",
                        "visit_id": visit,
                        "paid_at": time + timedelta(minutes=9),
                    }
                    yield "orders", order | {"article_no": sku, "net_price": bought["value"], "units": 1}

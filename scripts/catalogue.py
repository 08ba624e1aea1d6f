"""A made-up shop, for the manual's examples and for timing: products, what shoppers want, and a click log."""

import csv
import json
from random import Random

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.sandbox import collection
from esltr.sandbox.simulate import Traffic

MATERIALS = ["oak", "pine", "steel", "glass", "brass", "linen", "wool", "cork", "slate", "bamboo"]
THINGS = [
    "desk",
    "lamp",
    "chair",
    "shelf",
    "rug",
    "mirror",
    "stool",
    "bench",
    "table",
    "clock",
    "vase",
    "tray",
]
LOOKS = ["tall", "small", "round", "folding", "rustic", "modern", "white", "black", "green", "vintage"]
WORDS = MATERIALS + THINGS + LOOKS


def products(count, seed=0):
    chance = Random(seed)
    return [
        {
            "id": f"p{number:04}",
            "name": " ".join(map(chance.choice, (LOOKS, MATERIALS, THINGS))),
            "brand": f"brand{chance.randrange(1 + count // 30)}",
            "description": " ".join(chance.choices(WORDS, k=chance.randint(4, 25))),
            "price": round(chance.lognormvariate(4, 1), 2),
            "rating": round(chance.uniform(1, 5), 1),
            "in_stock": chance.random() < 0.8,
        }
        for number in range(count)
    ]


def wishes(stock):
    """Shoppers type two or three words, and want the products with them that are good and in stock."""
    truth = {}
    for product in stock:
        look, material, thing = product["name"].split()
        brand = product["brand"]
        for query in (f"{material} {thing}", f"{look} {thing}", f"{brand} {thing}", product["name"]):
            if product["in_stock"] and product["rating"] >= 3:
                truth.setdefault(query, {})[product["id"]] = (product["rating"] - 1) / 4
    return truth


def load(url, index, stock, folder, shards=1):
    (folder / "products.jsonl").write_text("".join(json.dumps(product) + "\n" for product in stock))
    collection.load(Cluster(Endpoint.from_environment(url, None)), index, folder / "products.jsonl", shards)


def write_log(project, truth, searches, file, page=10, skew=0.9, seed=0):
    """Simulated searches on the project's BM25, as CSV with a row for each result."""
    traffic = Traffic.drawn(truth, searches, "position", seed, skew)
    pages = {found.query: found.hits for found in project.search(traffic.queries, "bm25", page).results}
    file.parent.mkdir(exist_ok=True)
    with file.open("w", newline="") as lines:
        rows = csv.writer(lines)
        rows.writerow(["session", "time", "query", "doc", "rank", "clicked"])
        for search in traffic.search_log(pages):
            head = search["session"], f"{search['time']:%FT%TZ}", search["query"]
            rows.writerows(
                (*head, doc, rank, int(doc in search["clicks"])) for rank, doc in enumerate(search["hits"], 1)
            )

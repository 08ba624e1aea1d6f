"""`demo-shop`: make an index and the raw exports of a made-up shop, to try esltr on as a shop would."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import orjson

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.commands.context import File
from esltr.core.errors import InputError
from esltr.core.files import Json, replacing
from esltr.logs.scratch import scratch_folder
from esltr.sandbox import collection, engine, shop

INDEX = "esltr-demo-shop"


@dataclass(frozen=True)
class ShopResult:
    cluster: str
    index: str
    products: int
    exports: dict[str, int]
    """The rows of each file."""


def demo_shop(
    folder: File = ".", cluster: str | None = None, searches: int = 30_000, seed: int = 0
) -> ShopResult:
    """Write three CSV files into `exports`, and the products into the index `esltr-demo-shop`."""
    place, stock = Path(folder) / "exports", shop.products(seed)
    if any(place.glob("*")):
        raise InputError("this folder has files already. Run the command in another folder", place)
    url = cluster or str(engine.up().url)
    with scratch_folder() as scratch:
        (docs := scratch / "products.jsonl").write_bytes(b"\n".join(map(orjson.dumps, stock)))
        collection.load(Cluster(Endpoint.from_environment(url, None)), INDEX, docs, keywords=["sku"])
    tables = defaultdict[Path, list[Json]](list)
    for name, row in shop.exports(stock, searches, seed):
        tables[place / f"{name}.csv"].append(row)
    for file, rows in tables.items():
        with replacing(file) as draft, draft.open("w", newline="", encoding="utf-8") as text:
            csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    return ShopResult(url, INDEX, len(stock), {str(file): len(rows) for file, rows in tables.items()})

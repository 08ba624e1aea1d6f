"""What the plugin's trees do with a feature that does not match. Its version number does not tell."""

import orjson

from esltr.cluster.batches import Searches
from esltr.cluster.steps import hits_for
from esltr.core.files import Json
from esltr.scoring.model import PREFIX
from esltr.scoring.plugin.store import Store

_NAME = f"{PREFIX}probe"
_BY_SCORE = {
    1.0: "it counts as 0",
    0.0: "it always takes the 'no' branch",
    2.0: "it takes the branch named by 'missing'",
}


def absent_behaviour(store: Store, searches: Searches) -> str:
    """Score any document with two stumps on a feature that never matches."""
    stumps = [_stump(threshold=0.5, yes=1, missing=2), _stump(threshold=-0.5, yes=2, missing=1)]
    feature = {"name": "absent", "template": {"match_none": {}}}
    model = {
        "name": _NAME,
        "feature_set": {"name": _NAME, "features": [feature]},
        "model": {"type": "model/xgboost+json", "definition": orjson.dumps(stumps).decode()},
    }
    sltr = {"model": _NAME, "params": {}} | ({"store": store.name} if store.name else {})
    store.create("model", model, {"index": searches.index, "params": {}})
    try:
        body = {"query": {"sltr": sltr}, "size": 1, "terminate_after": 1, "_source": False}
        hits = searches.run(hits_for(body))
    finally:
        store.delete("model", _NAME)
    return _BY_SCORE.get(hits[0]["_score"] if hits else -1, "unknown")


def _stump(threshold: float, yes: float, missing: int) -> Json:
    leaves = [{"nodeid": 1, "leaf": yes}, {"nodeid": 2, "leaf": 0}]
    split = {"nodeid": 0, "depth": 0, "split": "absent", "split_condition": threshold}
    return {**split, "yes": 1, "no": 2, "missing": missing, "children": leaves}

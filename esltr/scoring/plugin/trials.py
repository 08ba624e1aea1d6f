"""Trying things on the plugin before they are relied on."""

from collections.abc import Iterator
from contextlib import contextmanager

from esltr.core.errors import ClusterError
from esltr.core.files import digest
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.model import PREFIX
from esltr.scoring.plugin.store import Store
from esltr.scoring.templates import Params


def try_featureset(features: FeatureSet, store: Store, index: str, params: Params) -> None:
    """Have the plugin run the set once. It refuses some queries that the cluster takes, such as lookups."""
    content = features.to_plugin()
    name = f"{PREFIX}try-{digest(content)}"
    store.create("featureset", {"name": name, "features": content}, {"index": index, "params": params})
    store.delete("featureset", name)


@contextmanager
def naming_the_feature(features: FeatureSet, store: Store, index: str, params: Params) -> Iterator[None]:
    """If the plugin refuses the set inside this block, find the feature at fault, which it does not name."""
    try:
        yield
    except ClusterError as refusal:
        if refusal.status not in (400, 500):
            raise
        # A plugin that is short of memory refuses any set, and then no feature is at fault.
        try_featureset(FeatureSet((Feature("any", {"match_all": {}}),)), store, index, params)
        for feature in features:
            try:
                try_featureset(features.only([feature.name]), store, index, params)
            except ClusterError as error:
                raise feature.refused(error) from None
        raise

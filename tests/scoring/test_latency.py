"""What is timed is the search that a model would send."""

from esltr.cluster.batches import Searches
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core.settings.training import LoggingSettings
from esltr.scoring import latency
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.site import Site
from esltr.scoring.templates import Template

INDEX = "test-latency"


def test_a_feature_with_huge_values_takes_one_request_like_any_other(engine, monkeypatch):
    cluster = Cluster(Endpoint(engine))
    cluster.request("PUT", f"/{INDEX}/_doc/1", {"title": "lamp", "views": 10**15}, params={"refresh": "true"})
    sent, search = [], cluster.search
    monkeypatch.setattr(cluster, "search", lambda *request: sent.append(request) or search(*request))
    views = Feature("views", {"function_score": {"field_value_factor": {"field": "views"}}})
    site = Site(Template({"query": {"match": {"title": "{{keywords}}"}}}), {})
    searches = Searches(cluster, INDEX, LoggingSettings())
    latency.feature_costs(FeatureSet((views,)), 1024, [site.params("lamp")], site, searches)
    assert len(sent) == 2 * (1 + latency.SEARCHES_A_FEATURE)

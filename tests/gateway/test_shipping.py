"""Ramping an experiment up, shipping its winner, and going back."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile

import pytest
import requests

from esltr.core.errors import InputError
from tests.gateway import shop
from tests.gateway.shop import STARS, Site, ids
from tests.gateway.test_experiment import SESSIONS, experiment, groups_of

INDEX = "test-live-shipping"


def ramped(*weights):
    return experiment(
        groups=[{**group, "weight": weight} for group, weight in zip(shop.ALONE, weights, strict=True)]
    )


@pytest.mark.parametrize(
    ("before", "after"), [((1, 1, 1), (1, 1, 4)), ((98, 1, 1), (98, 1, 30)), ((5, 0, 1), (5, 2, 1))]
)
def test_new_weights_move_no_more_sessions_than_they_must_and_keep_the_experiment(before, after):
    first, second = ramped(*before), ramped(*after)
    assert first.fingerprint == second.fingerprint == ramped(1, 1, 1).fingerprint
    assert first.assign("someone")[1] == second.assign("someone")[1]
    was, now = groups_of(first), groups_of(second)
    for group, weight in zip(first.groups, after, strict=True):
        assert Counter(now.values())[group.name] / len(now) == pytest.approx(weight / sum(after), abs=0.012)
    raised = next(
        group.name for group, one, other in zip(first.groups, before, after, strict=True) if other > one
    )
    assert {now[session] for session in SESSIONS if now[session] != was[session]} == {raised}


def test_a_running_gateway_takes_the_shipped_ranker_and_the_way_back_without_dropping_a_request(
    opensearch, tmp_path
):
    shop.stock(opensearch, INDEX)
    project = shop.project(tmp_path, opensearch, INDEX, "local", experiment={"sample": 0.5})
    stop = threading.Event()
    with (
        project.serve(port=0, workers=2) as served,
        project.searcher() as searcher,
        ThreadPoolExecutor() as threads,
    ):
        site = Site(served.url, project, {})
        control = ids(site.direct())
        best = sorted(ids(site.direct({"size": 200})), key=STARS.get, reverse=True)[:10]

        def load():
            return Counter(
                site.post({}, f"s{n}").status_code for n in takewhile(lambda _: not stop.is_set(), count())
            )

        def becomes(expected):
            deadline = time.monotonic() + 20
            while (
                any(ids(site.post(more={"X-Esltr-Keywords": "lamp"}).json()) != expected for _ in range(20))
                or ids(searcher.search("lamp", None)) != expected
            ):
                assert time.monotonic() < deadline

        assert any("ext" in site.post({}, f"before-{n}").json() for n in range(30))
        loading = threads.submit(load)
        try:
            becomes(control)
            later = shop.model(direction=-1)
            project.models.add(later)
            project.models.promote(later.name)
            assert project.ship("ltr1024").model == shop.model().name
            becomes(best)
            assert all(ids(site.post({}, f"any-{n}").json()) == best for n in range(10))
            assert (site.last()["group"], requests.get(f"{site.url}/readyz").json()["experiment"]) == (
                "shipped",
                "default-shipped",
            )
            assert project.ship(undo=True).previous == "ltr1024"
            becomes(control)
        finally:
            stop.set()
        assert loading.result().keys() == {200}
    described = {line["experiment"]: line["name"] for line in shop.log_lines(project, "experiment")}
    assert {described[line["experiment"]] for line in shop.log_lines(project, "search")} >= {
        "default-shipped"
    }
    assert project.report().experiment == "default"


def test_only_a_ranker_of_the_experiment_is_shipped_and_a_new_experiment_ends_that(opensearch, tmp_path):
    shop.stock(opensearch, INDEX)
    project = shop.project(tmp_path, opensearch, INDEX, "local")
    with pytest.raises(InputError, match=r"bm25, ltr20, ltr1024"):
        project.ship("ltr50")
    project.ship("bm25")
    with project.serve(port=0) as served:
        assert [group["name"] for group in served.groups] == ["shipped"]
    with project.serve(port=0, new=True) as served:
        assert len(served.groups) == 6

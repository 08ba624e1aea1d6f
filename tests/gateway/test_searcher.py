"""The Python call takes what a site's own code has at hand."""

from decimal import Decimal
from uuid import UUID

import pytest

from esltr.core.errors import InputError
from tests.gateway import shop
from tests.gateway.shop import ids

INDEX = "test-live-searcher"
LAMPS = {"query": {"match": {"title": "lamp"}}}


@pytest.fixture(scope="module")
def searcher(opensearch, tmp_path_factory):
    shop.stock(opensearch, INDEX)
    experiment = {"groups": [{"rankers": ["bm25", "ltr1024"]}]}
    project = shop.project(tmp_path_factory.mktemp("shop"), opensearch, INDEX, "local", experiment=experiment)
    with project.searcher() as opened:
        yield opened


@pytest.mark.parametrize("session", [0, 123, UUID(int=7)])
def test_a_session_may_be_a_number_or_a_uuid(searcher, session):
    reply = searcher.search("lamp", session, size=40)
    assert reply["ext"]["esltr"]["search"]
    assert ids(reply) == ids(searcher.search("lamp", str(session), size=40))


def test_no_keywords_are_no_text(searcher):
    assert ids(searcher.search(None, "someone")) == []
    assert "ext" not in searcher.search(None, "someone", LAMPS)


def test_start_and_size_also_page_a_body(searcher):
    whole = ids(searcher.search("lamp", "someone", {**LAMPS, "size": 30}))
    assert ids(searcher.search("lamp", "someone", {**LAMPS, "size": 30}, start=20, size=3)) == whole[20:23]


def test_a_body_may_hold_a_decimal_but_not_just_anything(searcher):
    def above(stars):
        return {**LAMPS, "post_filter": {"range": {"stars": {"gt": stars}}}}

    expected = ids(searcher.search("lamp", "someone", above(150.5)))
    assert ids(searcher.search("lamp", "someone", above(Decimal("150.5")))) == expected != []
    with pytest.raises(InputError, match="cannot be written as JSON"):
        searcher.search("lamp", "someone", above(object()))

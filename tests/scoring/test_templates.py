import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from esltr import EsltrError
from esltr.scoring.site import Site
from esltr.scoring.templates import Template


@settings(derandomize=True)
@given(st.text() | st.sampled_from(['"}, "match_all": {"', "{{other}}", "%(other)s", "\\"]))
def test_the_searchers_text_stays_text(text):
    template = Template({"match": {"title": "100% {{keywords}}", "tag": "{{ other }}"}})
    rendered = orjson.loads(orjson.dumps(template.render({"keywords": text, "other": "x"})))
    assert rendered == {"match": {"title": f"100% {text}", "tag": "x"}}


def test_a_parameter_takes_the_type_of_its_default():
    site = Site(Template({}), {"age": 0, "country": "de", "text": "{{keywords}}"})
    assert site.params("q", {"age": "41", "country": ""}) == {
        "age": 41,
        "country": "de",
        "text": "q",
        "keywords": "q",
    }
    with pytest.raises(EsltrError, match="'age' should be a number"):
        site.params("q", {"age": '1, "boost": 9'})

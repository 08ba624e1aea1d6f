import json

import pytest

from esltr import EsltrError
from esltr.features.files import read_featureset, write_featureset
from esltr.features.lint import doubts

MIXED = """\
features:
  ratio: {derived_expression: title / (1 + body)}
  title: {match: {title: "{{keywords}}"}}
  body: {match: {body: "{{keywords}} {{country}}"}}
  script: {script_feature: {lang: painless, source: "params.age"}, params: [age]}
"""


def read(folder, text, name="set.yaml"):
    (folder / name).write_bytes(text.encode())
    return read_featureset(folder / name)


@pytest.mark.parametrize("ending", ["yaml", "json"])
def test_a_written_set_reads_back_the_same(tmp_path, ending):
    features = read(tmp_path, MIXED)
    write_featureset(tmp_path / f"again.{ending}", features)
    assert read_featureset(tmp_path / f"again.{ending}").to_plugin() == features.to_plugin()
    assert features.params == ("keywords", "country", "age")


def test_a_file_from_windows_reads_as_a_clean_one(tmp_path):
    assert read(tmp_path, "\ufeff" + MIXED.replace("\n", "\r\n")) == read(tmp_path, MIXED)


def test_a_forward_reference_is_noticed_and_put_right(tmp_path):
    features = read(tmp_path, MIXED)
    ((feature, doubt),) = doubts(features)
    assert (feature.name, doubt.split(",")[0]) == ("ratio", "it refers forward to 'title'")
    assert features.only(["ratio"]).names == ["title", "body", "ratio"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "set.yaml: a feature set needs `features`"),
        ("features:\n  a: {match: {t: {{keywords}}}}", "set.yaml:2: a template needs quotes"),
        ("features:\n  a: {match_all: {}}\n  a: {match_all: {}}", "set.yaml:3: the key 'a' is given twice"),
        ("features:\n  a: {query: {match_all: {}}}", "set.yaml:2: feature 'a': leave out the outer"),
        ("features:\n  a:", "set.yaml:2: feature 'a': this should be a query"),
        ("features:\n  a: {derived_expression: b}\n  b: {derived_expression: a}", "it depends on itself"),
        (
            "features:\n  - name: a\n    templet: {}",
            "set.yaml:3: unknown key 'templet'. Did you mean 'template'",
        ),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(EsltrError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("name", ["wikimedia_featuresets", "course_starter", "course_student_full"])
def test_the_plugins_own_json_is_read_unchanged(data, name):
    file = data / "ltr-featuresets" / f"{name}.json"
    theirs = json.loads(file.read_text())
    theirs = theirs if isinstance(theirs, list) else theirs["featureset"]["features"]
    ours = read_featureset(file).to_plugin()
    assert [(each["name"], each["template"]) for each in ours] == [
        (each["name"], each["template"]) for each in theirs
    ]

import pytest

from esltr import EsltrError, Project, label
from esltr.core.settings.labels import LogFormat

FIVE_KEYS = """\
cluster: http://localhost:9200/
index: movies
query:
  multi_match: {query: "{{keywords}}", fields: [title^2, overview]}
featureset: featuresets/movies.yaml
clicks: logs/*.jsonl
"""
BOMB = "b0: &b0 [x]\n" + "".join(f"b{n + 1}: &b{n + 1} [*b{n}, *b{n}]\n" for n in range(40))


def opened(folder, text, encoding="utf-8"):
    (folder / "esltr.yaml").write_bytes(text.encode(encoding))
    return Project(folder).config


def test_five_keys_are_enough(tmp_path):
    config = opened(tmp_path, FIVE_KEYS)
    assert (config.cluster, config.clicks) == ("http://localhost:9200", ("logs/*.jsonl",))
    assert len(config.experiment.all_groups) == 6


def test_a_file_from_windows_reads_as_a_clean_one(tmp_path):
    assert opened(tmp_path, FIVE_KEYS.replace("\n", "\r\n"), "utf-8-sig") == opened(tmp_path, FIVE_KEYS)
    with pytest.raises(EsltrError, match="Save it as UTF-8"):
        opened(tmp_path, FIVE_KEYS, "utf-16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("index", "indx", ":2: unknown key 'indx'. Did you mean 'index'"),
        ("index: movies\n", "", "the key 'index' is missing"),
        ('"{{keywords}}"', "{{keywords}}", ":4: a template needs quotes"),
        ("clicks", "index", ":6: the key 'index' is given twice"),
        ("http://", "", ":1: cluster: this should be a URL"),
        ("clicks:", "training: {folds: 1}\nclicks:", ":6: training.folds: .* greater than or equal to 2"),
        ("clicks:", "version: 2\nclicks:", ":6: version: "),
        (
            "clicks:",
            "log_format: {columns: {dock: a}}\nclicks:",
            ":6: log_format: columns: 'dock' is neither",
        ),
        ("  multi", "\tmulti", ":4: not valid YAML"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(EsltrError, match=message):
        opened(tmp_path, FIVE_KEYS.replace(old, new))


def test_a_password_in_the_url_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(EsltrError, match="Set ESLTR_USER") as caught:
        opened(tmp_path, FIVE_KEYS.replace("//", "//elastic:hunter2@"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 70 + "]" * 70, "nested more than 64 levels"),
        ("a: " + "[" * 100_000, "nested more than 64 levels"),
        ("a: &a [*a]", "nested more than 64 levels"),
        (BOMB, "once its aliases are expanded"),
        ("#" * 4_000_001, "over the limit of 4,000,000 bytes"),
    ],
    ids=["deep", "endless", "loop", "aliases", "long"],
)
def test_past_the_limits_a_file_is_refused(tmp_path, text, message):
    with pytest.raises(EsltrError, match=message):
        opened(tmp_path, text)


def test_a_misspelt_column_is_refused_without_a_project_too(tmp_path):
    (tmp_path / "log.jsonl").write_text('{"query": "a", "hits": ["x"], "clicks": ["x"]}\n')
    with pytest.raises(EsltrError, match="'dock' is neither a column"):
        label(tmp_path / "log.jsonl", tmp_path / "labels.csv", format=LogFormat(columns={"dock": "sku"}))

"""The manual's examples work, and its reference is that of the code."""

import ast
import json
import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from esltr import Project
from esltr.cli import main
from esltr.core.config import Config
from esltr.features.files import read_featureset
from scripts import catalogue, write_reference
from tests.commands.films import configured

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIVE_KEYS = {"cluster": "http://localhost:9200", "index": "a", "query": {"match_all": {}}, "featureset": "a"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def commands_in(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("esltr ")]


def test_the_reference_is_up_to_date():
    assert write_reference.PAGE.read_text() == write_reference.page(), "run scripts/write_reference.py"


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@each_page
def test_commands_and_settings_are_ones_that_esltr_takes(page, tmp_path):
    for language, block in blocks(page.read_text()):
        if language == "yaml" and block.startswith("features:"):
            (tmp_path / "set.yaml").write_text(block)
            assert read_featureset(tmp_path / "set.yaml").names
        elif language == "yaml":
            assert Config.model_validate(FIVE_KEYS | YAML(typ="safe").load(block))
        elif language == "python":
            assert compile(block, page.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        for words in commands_in(block) if language == "sh" else ():
            command = main
            while isinstance(command, click.Group):
                command = command.commands[words.pop(0)]
            assert command.make_context("esltr", words)


def test_the_walk_through(opensearch, tmp_path):
    stock = catalogue.products(500)
    catalogue.load(opensearch, "products", stock, tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    text = (ROOT / "docs" / "walkthrough.md").read_text()
    text, printed = text.replace("http://localhost:9200", opensearch).replace("8080", port), {}
    text = text.replace("--searches 3000", "--searches 200")

    def run(words, stack):
        if words == ["serve"]:
            command = [sys.executable, "-m", "esltr", "serve", "--port", port, "--json"]
            gateway = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(gateway.terminate)
            assert port in json.loads(gateway.stdout.readline())["url"]
            return
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        printed.setdefault(" ".join(words[:2]), []).append(result.stdout)
        # The second model may be no better than the first. Then do as `run` says.
        for hint in re.findall(r"all the same: esltr (.*)", result.stdout):
            run(hint.split(), stack)

    with chdir(tmp_path), ExitStack() as stack:
        for language, block in blocks(text):
            if language == "csv":
                project = configured(tmp_path, training={"tune_seconds": 0, "max_trees": 30})
                catalogue.write_log(project, catalogue.wishes(stock), 4000, tmp_path / "logs" / "march.csv")
                (tmp_path / "logs" / "example.csv").write_text(block)
            elif language == "yaml":
                # A rehearsal teaches nothing, so the second model needs more clicks.
                catalogue.write_log(
                    project, catalogue.wishes(stock), 1000, tmp_path / "logs" / "april.csv", seed=1
                )
                configured(tmp_path, **YAML(typ="safe").load(block))
            elif language == "python":
                exec(block, {})
            for words in commands_in(block) if language == "sh" else ():
                run(words, stack)

    first, second = (re.search(r"Trained (esltr-\w+)", each)[1] for each in printed["run"])
    assert f"{first} is promoted" in printed["run"][0]
    assert "Nothing is in the way" in printed["check"][0]
    assert "Contribution" in printed["search oak"][1]
    assert printed["report"][0].startswith(("Ship ltr", "Keep going"))
    assert "clicks are simulated" in printed["report"][0]
    assert f'"model": "{second}"' in printed["model show"][0]
    assert Project(tmp_path).models.promoted == first != second


def test_the_shop_s_exports_give_a_verdict_on_revenue(opensearch, tmp_path):
    text, printed = (ROOT / "docs" / "shop.md").read_text().replace("http://localhost:9200", opensearch), {}
    with chdir(tmp_path):
        for language, block in blocks(text):
            if language == "yaml":
                written = YAML(typ="safe").load(tmp_path / "esltr.yaml")
                assert YAML(typ="safe").load(block).items() <= written.items()
                configured(tmp_path, training={"tune_seconds": 0, "max_trees": 30})
            for words in commands_in(block) if language == "sh" else ():
                result = CliRunner().invoke(main, words, catch_exceptions=False)
                assert result.exit_code == 0, result.output
                printed[words[0]] = result.stdout
    assert "Nothing is in the way" in printed["check"]
    assert printed["report"].startswith("Ship by-rating")
    assert "is promoted" in printed["run"]

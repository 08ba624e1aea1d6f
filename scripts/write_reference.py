"""Write docs/reference.md from the commands, the config's classes and the Python calls."""

import inspect
import json
import re
import typing
from annotationlib import Format
from pathlib import Path

import click
from pydantic import BaseModel

import esltr
from esltr.cli import main
from esltr.core.config import Config
from esltr.core.files import to_json

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
HEAD = """\
# Reference

Written by `python scripts/write_reference.py`. [Commands](#commands), [config](#config),
[environment](#environment), [Python](#python).

## Commands

Every command takes `--json`, and then prints one object on standard output. Progress and notes go to standard
error. The exit code is 1 on failure, 2 for wrong arguments, and 130 after Ctrl-C.
"""
ENVIRONMENT = """\
## Environment

| Variable | Meaning |
|---|---|
| `ESLTR_USER`, `ESLTR_PASSWORD` | Basic authentication for the cluster. |
| `ESLTR_API_KEY` | An API key for the cluster, in its encoded form. |
| `ESLTR_CA_FILE` | The authority that signed the cluster's certificate, if the config names none. |
| `ESLTR_PROJECT` | The project, in place of `--project`. |
| `ESLTR_CACHE` | Where `engine` keeps its server. The default is the user's cache. |
| `ESLTR_ENGINE` | `docker` or `native`, to choose how `engine up` runs its server. |
| `ESLTR_SECRET` | The gateway's secret, in place of the one in the workspace. |
"""
PYTHON = """\
## Python

Each command is a call that prints nothing, and returns a dataclass with the fields of the command's `--json`.
A failure raises `esltr.EsltrError`.
"""


def commands(command, name="esltr"):
    if not isinstance(command, click.Group):
        yield (
            name,
            command.get_help(
                click.Context(command, info_name=name, terminal_width=100, **main.context_settings)
            ),
        )
    for own, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{name} {own}")


def keys(model, path=""):
    rows, sections = [], []
    for name, field in model.model_fields.items():
        inner = [each for each in (field.annotation, *typing.get_args(field.annotation)) if _is_model(each)]
        for each in inner:
            step = {None: "", dict: ".NAME", tuple: "[]"}[typing.get_origin(field.annotation)]
            sections += keys(each, f"{path}.{name}{step}".lstrip("."))
        if inner != [field.annotation]:
            default = (
                "required" if field.is_required() else _shown(field.get_default(call_default_factory=True))
            )
            rows.append(f"| `{name}` | {'' if inner else default} | {_line(field.description)} |\n")
    table = "| Key | Default | Meaning |\n|---|---|---|\n" + "".join(rows)
    return [f"{f'### {path}' if path else '## Config'}\n\n{_line(model.__doc__)}\n\n{table}", *sections]


def calls():
    functions = [(f"esltr.{name}", getattr(esltr, name)) for name in sorted(esltr.__all__)]
    names = ["_".join(name.split()[1:]) for name, _ in commands(main)] + ["searcher", "async_searcher"]
    methods = [(f"Project.{name}", getattr(esltr.Project, name, None)) for name in names]
    for name, call in (*functions, ("esltr.Project", esltr.Project.__init__), *methods):
        if inspect.isfunction(call):
            signature = inspect.signature(call, annotation_format=Format.STRING)
            given = [each for each in signature.parameters.values() if each.name != "self"]
            bare = inspect.Signature([each.replace(annotation=each.empty) for each in given])
            yield f"- `{name}{bare}`  \n  {_line(call.__doc__)}".rstrip()


def page():
    helps = [f"### {name}\n\n```text\n{text}\n```\n" for name, text in commands(main)]
    return "\n".join([HEAD, *helps, *keys(Config), ENVIRONMENT, PYTHON, *calls()]) + "\n"


def _is_model(annotation):
    return inspect.isclass(annotation) and issubclass(annotation, BaseModel)


def _shown(value):
    return "" if value in (None, (), {}) else f"`{json.dumps(json.loads(to_json(value)))}`"


def _line(text):
    return re.sub(r"\s+", " ", text or "").strip()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

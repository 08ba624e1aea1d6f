"""`esltr.yaml`: the keys of a project."""

from base64 import b64decode
from datetime import date
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator

from esltr.core.errors import InputError
from esltr.core.settings import Settings
from esltr.core.settings.experiment import ExperimentSettings, GatewaySettings
from esltr.core.settings.labels import Days, LabelSettings, LogFormat
from esltr.core.settings.report import ReportSettings
from esltr.core.settings.rules import RuleSettings
from esltr.core.settings.training import LoggingSettings, TrainingSettings
from esltr.core.yamlfile import read_document

CONFIG_FILE = "esltr.yaml"

type Address = str | tuple[str, ...]
"""A URL, the URLs of several nodes, or an Elastic Cloud ID."""


class Config(Settings):
    """A project. Paths are relative to the folder of `esltr.yaml`."""

    version: Literal[1] = 1
    """The format of this file."""
    cluster: Address
    """The cluster's URL, a list of its nodes' URLs, or a Cloud ID. Credentials come from the environment."""
    index: str = Field(min_length=1)
    """The index or alias that the site searches."""
    request: dict[str, Any] = Field(default_factory=dict)
    """The rest of the site's request body, such as its `sort`, `collapse`, `post_filter` or `rescore`."""
    query: dict[str, Any] = Field(default_factory=dict, validate_default=True)
    """The site's query. `{{keywords}}` is the searcher's text. Only a `knn` or `retriever` does without."""
    featureset: Path
    """The feature set: a YAML or JSON file."""
    clicks: tuple[str, ...] = ()
    """The click log: a file, a glob, or a list of them."""
    since: date | str | None = None
    """The first day of the log that counts: a date, or a number of days before today such as `90d`."""
    until: date | str | None = None
    """The last day that counts, written in the same way."""
    judgments: Path | None = None
    """Graded judgments, for `calibrate` and to train on beside the clicks."""
    id_field: str | None = None
    """The keyword or number field that holds the ids of the logs and judgments, where they are not `_id`."""
    params: dict[str, str | int | float | list[str | int | float]] = Field(default_factory=dict)
    """Template parameters besides `keywords`, each with its default. A log column of that name gives it."""
    language: str = "english"
    """The language whose stemmer groups queries, or `none`."""
    scorer: Literal["plugin", "local"] | None = None
    """Where the model is scored. Without it, the plugin is used if the cluster has it."""
    store: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9_-]*$")
    """A named store of the plugin, in place of its default store."""
    ca_file: Path | None = None
    """The certificate authority that signed the cluster's certificate."""
    workspace: Path = Path("workspace")
    """The folder for outputs."""
    rules: RuleSettings = Field(default_factory=RuleSettings)
    log_format: LogFormat = Field(default_factory=LogFormat)
    labels: LabelSettings = Field(default_factory=LabelSettings)
    logging: LoggingSettings = Field(default_factory=LoggingSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    experiment: ExperimentSettings = Field(default_factory=ExperimentSettings)
    gateway: GatewaySettings = Field(default_factory=GatewaySettings)
    report: ReportSettings = Field(default_factory=ReportSettings)

    @property
    def body(self) -> dict[str, Any]:
        """The site's whole request body."""
        return {"query": self.query, **self.request} if self.query else self.request

    @field_validator("query")
    @classmethod
    def _one_query(cls, query: dict[str, Any], keys: ValidationInfo) -> dict[str, Any]:
        request = keys.data.get("request", {})
        if "query" in request:
            raise ValueError("the site's query goes here, and not under `request`")
        if not (query or request.keys() & {"knn", "retriever"}):
            raise ValueError("this is required: give the query that your site sends")
        return query

    @field_validator("cluster")
    @classmethod
    def _address(cls, address: Address) -> Address:
        return checked_address(address)

    @field_validator("since", "until")
    @classmethod
    def _day(cls, day: date | str | None, keys: ValidationInfo) -> date | str | None:
        Days.of(keys.data.get("since"), day)
        return day

    @field_validator("log_format")
    @classmethod
    def _known_columns(cls, format: LogFormat, keys: ValidationInfo) -> LogFormat:
        format.check_columns(keys.data.get("params", ()))
        return format

    @field_validator("clicks", mode="before")
    @classmethod
    def _one_or_many(cls, clicks: object) -> object:
        return (clicks,) if isinstance(clicks, str) else clicks or ()


def checked_address(address: Address) -> Address:
    """The address without last slashes. The messages never repeat it, since it may hold a secret."""
    if isinstance(address, str):
        return address if _is_cloud_id(address) else _checked_url(address)
    urls = tuple(dict.fromkeys(map(_checked_url, address)))
    if len({urlsplit(url).scheme for url in urls}) != 1:
        raise ValueError("this should be one URL or more, either all with http:// or all with https://")
    return urls


def _is_cloud_id(text: str) -> bool:
    """A Cloud ID is a name, a colon, and in base64 a host and a deployment's id, parted by `$`."""
    try:
        return "://" not in text and all(
            b64decode(text.partition(":")[2]).decode().split("$")[i] for i in (0, 1)
        )
    except ValueError, IndexError:
        return False


def _checked_url(url: str) -> str:
    if "@" in url:
        raise ValueError("the URL holds credentials. Set ESLTR_USER and ESLTR_PASSWORD instead")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.port == 0:
        raise ValueError("this should be a URL such as http://localhost:9200, or a Cloud ID")
    return url.rstrip("/")


def read_config(path: Path) -> Config:
    if not path.is_file():
        raise InputError("no project here. Run `esltr init`, or name a project with --project", path)
    return read_document(path).parse(Config)

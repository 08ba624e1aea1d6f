"""The live experiment and the gateway that serves it."""

import re
from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from esltr.core.settings import Settings

CONTROL = "bm25"
"""The ranker that every experiment has: the site's own search."""
SHIPPED = "shipped"
"""The one group that is left once a ranker serves all traffic."""
CHECKINS = (5, 10, 20, 30, 40, 50, 60, 90, 120, 150, 180, 210, 240, 300, 360, 420)
"""The seconds at which a clicked page reports that it is still open. It also does so at 0."""

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=80)]
type Kind = Literal["single", "interleaved", "aa", "shuffle"]


class RankerSettings(Settings):
    """A model at a rescore window, or another query."""

    model: str | None = None
    """A model of esltr's, or any in the plugin's store. Without it, the one promoted when the test began."""
    window: int | None = Field(default=None, ge=1, le=10_000)
    """How many of the best hits the model reorders."""
    query: dict[str, Any] | None = Field(default=None, min_length=1)
    """Another query to rank by, in place of a model."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.query) == bool(self.window) or (self.query and self.model):
            raise ValueError("give either a window, with or without a model, or a query")
        return self


class GroupSettings(Settings):
    """A share of the sessions, and what they see."""

    rankers: tuple[str, ...] = Field(min_length=1, max_length=2)
    """One ranker alone, or two interleaved. The same one twice is an A/A test."""
    weight: float = Field(default=1, ge=0)
    """The group's share of sessions, relative to the other groups. It may change during a test."""
    shuffle: int | None = Field(default=None, ge=2, le=100)
    """Show this many of one ranker's first hits in random order, to measure position bias."""
    name: Name | None = None
    """What logs and reports call the group. Without it, a name is made from the rankers."""

    @model_validator(mode="after")
    def _shuffles_one(self) -> Self:
        if self.shuffle and len(self.rankers) > 1:
            raise ValueError("only a group with one ranker can be shuffled")
        return self

    @property
    def kind(self) -> Kind:
        if len(self.rankers) == 1:
            return "shuffle" if self.shuffle else "single"
        return "aa" if self.rankers[0] == self.rankers[1] else "interleaved"

    @property
    def label(self) -> str:
        endings = {"single": "", "shuffle": "-shuffled", "aa": "-aa"}
        return self.name or self.rankers[0] + endings.get(self.kind, f"-vs-{self.rankers[-1]}")


class ExperimentSettings(Settings):
    """What the gateway compares."""

    name: Name = "default"
    """Under a new name the experiment takes the model promoted then, and assigns sessions afresh."""
    sample: float = Field(default=1, ge=0, le=1)
    """The share of sessions that take part. The others get the site's own results, and are not logged."""
    draft: Literal["pairs", "classic"] = "pairs"
    """Team draft by competitive pairs, or in the classic form of Chapelle et al. 2012."""
    rankers: dict[Name, RankerSettings] = Field(
        default_factory=lambda: {f"ltr{window}": RankerSettings(window=window) for window in (20, 1024)}
    )
    """The rankers besides `bm25`, by name. The default is `ltr20` and `ltr1024`."""
    groups: tuple[GroupSettings, ...] = ()
    """The default is each ranker alone and each pair interleaved, with equal weights."""

    @field_validator("rankers", mode="before")
    @classmethod
    def _besides_control(cls, rankers: object) -> object:
        if isinstance(rankers, dict) and CONTROL in rankers:
            raise ValueError(f"{CONTROL} is always the site's own search. Take it out, or use another name")
        return rankers

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        known, labels = [CONTROL, *self.rankers], [group.label for group in self.all_groups]
        if not any(group.weight for group in self.all_groups):
            raise ValueError("every group has the weight 0. To take in no session, set `sample` to 0")
        for group in self.all_groups:
            for name in set(group.rankers) - set(known):
                raise ValueError(f"a group names the ranker '{name}', but there are only {', '.join(known)}")
            if labels.count(group.label) > 1:
                raise ValueError(f"two groups are called '{group.label}'. Give one another name")
        return self

    @property
    def windows(self) -> list[int]:
        return sorted({ranker.window for ranker in self.rankers.values() if ranker.window})

    @property
    def used_rankers(self) -> list[str]:
        """Those of the rankers that some group names."""
        return [name for name in self.rankers if any(name in group.rankers for group in self.all_groups)]

    @property
    def all_groups(self) -> tuple[GroupSettings, ...]:
        names = (CONTROL, *self.rankers)
        usual = (GroupSettings(rankers=each) for count in (1, 2) for each in combinations(names, count))
        return self.groups or tuple(usual)


class GatewaySettings(Settings):
    """The server of `esltr serve`."""

    host: str = "127.0.0.1"
    """The address for all routes, the proxy among them."""
    port: int = Field(8080, ge=0, le=65535)
    """The port for all routes."""
    public_host: str = "127.0.0.1"
    """The address of `public_port`."""
    public_port: int | None = Field(default=None, ge=0, le=65535)
    """A second port with only the browser's routes: `/events`, `/esltr.js` and `/healthz`."""
    public_search: bool = False
    """Whether `public_port` also has `/search`."""
    forward: Literal["index", "all"] = "index"
    """What else the proxy passes to the cluster: reads of the project's index, or every request."""
    workers: int = Field(default=1, ge=1, le=64)
    """The number of processes."""
    fields: tuple[str, ...] = ()
    """The fields that `/search` and `/ui` give with each id. `/ui` takes the first for the title."""
    origins: tuple[str, ...] = ()
    """The other origins whose pages may call `/events` and `/search`, such as `https://www.example.org`."""
    model_timeout: float = Field(default=1, gt=0)
    """The seconds after which a search gives up on the experiment and gets the site's own results."""
    model_searches: int = Field(default=64, ge=1)
    """The most searches that one worker ranks at a time. Any more get the site's own results."""
    search_id_hours: float = Field(24, gt=0, le=8760)
    """For how long a search's id is good for events."""
    max_request_bytes: int = Field(10_000_000, ge=1)
    """The largest request body that the proxy takes, once it is unzipped."""
    log_file_bytes: int = Field(256_000_000, ge=1)
    """The size at which a worker starts a new log file. It also starts one each day."""

    @field_validator("origins")
    @classmethod
    def _whole_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        for origin in origins:
            if not re.fullmatch(r"https?://[\w.:\[\]-]+/?", origin, re.IGNORECASE | re.ASCII):
                raise ValueError(f"'{origin}' should be a whole origin, such as https://www.example.org")
        # As a browser writes them: in lower case, and without the scheme's own port.
        plain = (origin.lower().rstrip("/") for origin in origins)
        return tuple(each.removesuffix(":443" if each.startswith("https") else ":80") for each in plain)

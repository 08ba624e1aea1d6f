"""`serve`, and the same experiment as a Python call."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core import progress
from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json, write_text
from esltr.core.workspace import read_record, write_record
from esltr.core.yamlfile import read_document
from esltr.project.base import ProjectBase

if TYPE_CHECKING:
    from esltr.gateway.embedded import AsyncSearcher, Searcher
    from esltr.gateway.setup import Setup
    from esltr.scoring.rankers import Ranker

_KEPT_OUT_OF_GIT = """\
# The gateway's secret, and its log of what searchers typed.
/gateway.secret
/gateway.lock
/gateway/
"""


@dataclass(frozen=True)
class Served:
    url: str
    public_url: str | None
    workers: list[int]
    """Their process ids, at the start."""
    scorer: str
    experiment: str
    name: str
    sample: float
    groups: list[Json]
    models: dict[str, str]
    """By ranker."""
    log: Path


class Serving(ProjectBase):
    @contextmanager
    def serve(self, new: bool = False, **overrides: str | int | None) -> Iterator[Served]:
        """Run the gateway inside this block. `overrides` are keys of the config's `gateway`.

        With `new`, the experiment gives up its pinned model for the one that is promoted now.
        """
        from esltr.gateway.supervisor import Supervisor

        setup = self._setup(new, overrides)
        experiment = setup.experiment
        with Supervisor(setup) as gateway:
            yield Served(
                gateway.url,
                gateway.public_url,
                gateway.pids,
                self.scorer.name,
                experiment.fingerprint,
                experiment.name,
                self.config.experiment.sample,
                experiment.description["groups"],
                experiment.description["models"],
                setup.log_folder,
            )

    @contextmanager
    def serving(self, new: bool = False, **overrides: str | int | None) -> Iterator[str]:
        """`serve`, giving only the URL. `port=0` takes any free port."""
        with self.serve(new, **overrides) as served:
            yield served.url

    def searcher(self) -> Searcher:
        """The experiment in this process. It assigns, signs and logs just as the gateway does."""
        from esltr.gateway.embedded import Searcher

        return Searcher(self._setup())

    def async_searcher(self) -> AsyncSearcher:
        from esltr.gateway.embedded import AsyncSearcher

        return AsyncSearcher(self._setup())

    def pinned_models(self) -> set[str]:
        """The models of the experiment that was started last, unless the config has moved on to another."""
        return set(self._pins().get("models", ()))

    def experiment_ranker(self, name: str) -> Ranker | None:
        """A ranker that the config defines, with the model that it names or else the promoted one."""
        defined = (
            "rankers" in self.config.experiment.model_fields_set and name in self.config.experiment.rankers
        )
        return self._experiment_ranker(name, self.models.promoted) if defined else None

    def _setup(self, new: bool = False, overrides: dict[str, str | int | None] | None = None) -> Setup:
        from esltr.experiment.experiment import Experiment
        from esltr.experiment.keys import Keys
        from esltr.gateway.setup import Setup

        settings, promoted = self.config.experiment, self.models.promoted
        pinned = (None if new else self._pins().get("promoted")) or promoted
        used = [
            name for name in settings.rankers if any(name in group.rankers for group in settings.all_groups)
        ]
        rankers = {name: self._experiment_ranker(name, pinned) for name in used}
        self._try_queries(used)
        if not (ignored := self.workspace.root / ".gitignore").exists():
            write_text(ignored, _KEPT_OUT_OF_GIT)
        experiment = Experiment(settings, rankers, Keys.load(self.workspace.root / "gateway.secret"))
        models = sorted({model.name for model in experiment.models.values()})
        follows = any(settings.rankers[name].window and not settings.rankers[name].model for name in used)
        write_record(
            self._pins_file,
            {"name": settings.name, "promoted": pinned if follows else None, "models": models},
        )
        if follows and pinned != promoted:
            progress.note(
                f"The experiment keeps its model {pinned}, which is no longer the promoted one. "
                "`esltr serve --new` starts a new experiment"
            )
        given = {key: value for key, value in (overrides or {}).items() if value is not None}
        gateway = self.config.gateway.model_validate({**dict(self.config.gateway), **given})
        config = self.config.model_copy(update={"gateway": gateway, "scorer": self.scorer.name})
        return Setup(
            config, self.cluster.endpoint, self.site, experiment, self.workspace.gateway_log.resolve()
        )

    def _experiment_ranker(self, name: str, usual_model: str | None) -> Ranker:
        from esltr.scoring.rankers import QueryRanker
        from esltr.scoring.templates import SiteQuery, Template

        settings = self.config.experiment.rankers[name]
        try:
            if settings.query:
                return QueryRanker(SiteQuery(Template(settings.query), self.config.params).template)
            if not (model_name := settings.model or usual_model):
                raise InputError(
                    "no model is promoted yet. Run `esltr run`; "
                    "or, to log clicks without a model, set `experiment: {rankers: {}}`"
                )
            model = self.models.load(model_name)
        except InputError as error:
            raise self._ranker_error(name, error) from None
        self._install(model)
        return self.scorer.ranker(model, settings.window or 0)

    def _try_queries(self, rankers: Iterable[str]) -> None:
        """Refuse a ranker's query that the cluster cannot parse. In a test, it would only ever fall back."""
        params = self.site.params("1")  # suits a field of text and one of numbers
        for name in (name for name in rankers if self.config.experiment.rankers[name].query):
            body = self._experiment_ranker(name, None).request(self.site.body(params), params, 1)
            try:
                self.cluster.search(self.config.index, body)
            except ClusterError as error:
                if error.status == 400:
                    raise self._ranker_error(name, error) from None

    def _ranker_error(self, name: str, error: Exception) -> InputError:
        return read_document(self.file).error(f"{name}: {error}", ["experiment", "rankers", name])

    @property
    def _pins_file(self) -> Path:
        return self.workspace.root / "experiment.json"

    def _pins(self) -> Json:
        pins = read_record(self._pins_file) or {}
        return pins if pins.get("name") == self.config.experiment.name else {}

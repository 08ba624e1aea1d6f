"""`Project`, the Python interface: a method for each command."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from esltr import commands
from esltr.commands.context import Context, File
from esltr.core.settings.report import ReportSettings
from esltr.sandbox.searchers import Kind
from esltr.scoring.importing import Absent

if TYPE_CHECKING:
    from esltr.calibration.calibration import Calibration
    from esltr.clicks.labels import LabelResult
    from esltr.gateway.embedded import AsyncSearcher, Searcher
    from esltr.reports.results import ReportResult
    from esltr.stats.plan import Plan


class Project(Context):
    """A folder with an `esltr.yaml`. Each method does the job of its command, and prints nothing."""

    def check(self) -> commands.check.CheckResult:
        """Look at the cluster, the queries, the feature set, the promoted model and the click log."""
        return commands.check.check(self)

    def featureset_push(
        self, file: File | None = None, name: str | None = None, store: str | None = None
    ) -> commands.featureset.StoredSet:
        """Store a feature set, once the plugin has tried it on the index. It is named after its file.

        `file` is by default the project's own, and may be the name of a ready set.
        """
        return commands.featureset.featureset_push(self, file, name, store)

    def featureset_pull(
        self, name: str, output: File | None = None, store: str | None = None
    ) -> commands.featureset.StoredSet:
        """Write a stored set to a new file: YAML, or the plugin's JSON if `output` ends in .json."""
        return commands.featureset.featureset_pull(self, name, output, store)

    def featureset_list(self, store: str | None = None) -> commands.featureset.StoredSets:
        """The sets in the store, each with the names of its features."""
        return commands.featureset.featureset_list(self, store)

    def featureset_delete(self, name: str, store: str | None = None) -> commands.featureset.StoredSet:
        """Delete a stored set, and keep a copy in the workspace. Models have their own copies."""
        return commands.featureset.featureset_delete(self, name, store)

    def label(
        self,
        logs: File | Sequence[File] = (),
        output: File | None = None,
        textbook: bool = False,
        scheduler: str | None = None,
    ) -> LabelResult:
        """Turn the project's click log, or these logs, into the workspace's labels, or into `output`.

        `scheduler` is the address of a Dask scheduler whose workers see the output's folder at the same path.
        """
        return commands.label.label(self, logs, output, textbook, scheduler)

    def calibrate(
        self,
        logs: File | Sequence[File] = (),
        judgments: File | None = None,
        output: File | None = None,
        use_index: bool = True,
    ) -> Calibration:
        """Compare click signals with graded relevance, and write a page on it to `output` or the workspace.

        The config's own judgments are then put on the scale of the labels, for `log` and `train`.
        With `use_index`, relevance is McRank's, from the project's features; else it is the grade itself.
        """
        return commands.calibrate.calibrate(self, logs, judgments, output, use_index)

    def log(self, scheduler: str | None = None) -> commands.log.LogResult:
        """Log feature values for the labels, and for documents from deep in BM25's ranking.

        `scheduler` is the address of a Dask scheduler whose workers see this project at the same path.
        """
        return commands.log.log(self, scheduler)

    def train(
        self, latency_budget: float | None = None, seed: int | None = None, scheduler: str | None = None
    ) -> commands.train.TrainResult:
        """Train a model on the logged features. It needs the cluster only to meet a latency budget.

        `latency_budget` and `seed` take the place of those in the config. `scheduler` is the address of a
        Dask scheduler whose workers see the workspace at the same path.
        """
        return commands.train.train(self, latency_budget, seed, scheduler)

    def evaluate(
        self, model: str | None = None, judgments: File | None = None, others: Sequence[str] = ()
    ) -> commands.evaluate.Evaluation:
        """Rank queries that the model was not trained on with BM25 and at each window, on the cluster.

        `model` is by default the newest. `judgments` are used in place of the held-out labels. `others` are
        more models or rankers for the same table.
        """
        return commands.evaluate.evaluate(self, model, judgments, others)

    def deploy(self, model: str | None = None, promote: bool = True) -> commands.deploy.DeployResult:
        """Upload a model or its file, by default the newest; check and time it; and then promote it."""
        return commands.deploy.deploy(self, model, promote)

    def run(self, scheduler: str | None = None) -> commands.run.RunResult:
        """Label, log, train, deploy and evaluate, but for what is up to date.

        The model is promoted on evidence that it is better than BM25 and the promoted one, unless there
        was a rollback since the last promotion.
        """
        return commands.run.run(self, scheduler)

    def model_list(self) -> commands.model.ModelList:
        """The workspace's models, oldest first."""
        return commands.model.model_list(self)

    def model_show(self, model: str | None = None, window: int | None = None) -> commands.model.ModelDetails:
        """A model, by default the promoted one, with its rescore clause for this window or the widest."""
        return commands.model.model_show(self, model, window)

    def model_verify(self, model: str | None = None) -> commands.model.VerifyResult:
        """Repeat `deploy`'s check of feature values and scores, by default for the promoted model."""
        return commands.model.model_verify(self, model)

    def model_promote(self, model: str) -> commands.model.Promotion:
        """Make this the model of the config's rankers, once the cluster is seen to score it rightly."""
        return commands.model.model_promote(self, model)

    def model_rollback(self) -> commands.model.Promotion:
        """Return to the model that was promoted before. `run` then promotes none until you do."""
        return commands.model.model_rollback(self)

    def model_import(
        self,
        file: File,
        featureset: File | None = None,
        rename: Mapping[str, str] | None = None,
        absent: Absent | None = None,
        first_column: int | None = None,
    ) -> commands.model_import.ImportResult:
        """Take in an exported model, or one of XGBoost's, and check it on the cluster.

        `featureset` is by default the project's, and `rename` maps the model's names for features to those
        in it. `absent` is what the model was trained with where a feature did not match; by default its
        trees tell. `first_column` is 1 for a model whose first feature is f1.
        """
        return commands.model_import.model_import(self, file, featureset, rename, absent, first_column)

    def model_export(
        self, model: str | None = None, output: File | None = None
    ) -> commands.model_import.ExportResult:
        """Write a model, by default the promoted one, as one file that `model_import` and `deploy` take."""
        return commands.model_import.model_export(self, model, output)

    def prune(self, days: float = 30, logs: bool = False, dry_run: bool = False) -> commands.prune.Pruned:
        """Delete the models and caches that are older than `days`, and with `logs` the gateway's old logs.

        What is promoted, shipped or under test stays, as does the model that a rollback returns to.
        """
        return commands.prune.prune(self, days, logs, dry_run)

    def model_delete(self, model: str) -> commands.model.Deletion:
        """Delete a model from the cluster and the workspace, unless it is promoted or in the experiment."""
        return commands.model.model_delete(self, model)

    def search(
        self,
        text: str | Sequence[str] | Path,
        ranker: str | None = None,
        size: int = 10,
        vs: str | None = None,
        explain: bool = False,
        params: Mapping[str, object] | None = None,
        output: File | None = None,
        docs: Sequence[str] = (),
    ) -> commands.search.SearchResult:
        """Search for a text, for each of many, or for each line of a file. `output` gets a TREC run.

        A ranker is `bm25`; `ltr20`, the promoted model at any window; `MODEL:WINDOW`; or one that the
        experiment names. The default is the promoted model at the config's widest window, or else `bm25`.
        `docs` are documents to explain in place of the hits, wherever they rank.
        """
        return commands.search.search(self, text, ranker, size, vs, explain, params, output, docs)

    def simulate(
        self,
        judgments: File | None = None,
        searches: int = 10_000,
        searcher: Kind = "position",
        seed: int = 0,
        output: File | None = None,
        gateway: str | None = None,
    ) -> commands.simulate.SimulateResult:
        """Simulate searchers who want what `judgments` say: by default the config's, or else the labels.

        They use the `gateway` at that URL if one is given. Otherwise they see BM25's results, and their
        search log goes to `output`, by default in the workspace.
        """
        return commands.simulate.simulate(self, judgments, searches, searcher, seed, output, gateway)

    def serve(
        self, new: bool = False, **overrides: str | int | None
    ) -> AbstractContextManager[commands.serve.Served]:
        """Run the gateway inside this block. `overrides` are keys of the config's `gateway`.

        With `new`, the experiment gives up its pinned model for the one that is promoted now.
        """
        return commands.serve.serve(self, new, **overrides)

    def ship(self, ranker: str | None = None, undo: bool = False) -> commands.ship.Shipment:
        """Serve this ranker of the experiment to all traffic; or, with `undo`, run the experiment again.

        Gateways and searchers that use this workspace follow within a second, and go on logging.
        """
        return commands.ship.ship(self, ranker, undo)

    def plan(
        self,
        logs: File | Sequence[File] = (),
        effect: float | None = None,
        lift: float = 0.05,
        power: float = 0.8,
        rankers: int | None = None,
        *,
        settings: ReportSettings | None = None,
        **traffic: float | None,
    ) -> Plan:
        """The traffic at which `report` finds a preference of `effect`, or a `lift` in click-through.

        `traffic` has figures of `Traffic`. The others are measured in these logs, or else in the gateway's
        log or the click log, or else assumed.
        """
        return commands.plan.plan(self, logs, effect, lift, power, rankers, settings=settings, **traffic)

    def report(
        self,
        logs: File | Sequence[File] = (),
        output: File | None = None,
        experiment: str | None = None,
        queries: File | None = None,
        *,
        settings: ReportSettings | None = None,
    ) -> ReportResult:
        """Judge the experiment in the gateway's log, or in these logs, and write the page to `output`.

        `experiment` is an id, a name or `latest`. `queries` is a CSV file for each query's wins and losses.
        `settings` take the place of the config's.
        """
        return commands.report.report(self, logs, output, experiment, queries, settings=settings)

    def searcher(self) -> Searcher:
        """The experiment in this process. It assigns, signs and logs just as the gateway does."""
        return commands.serve.searcher(self)

    def async_searcher(self) -> AsyncSearcher:
        """The same as `searcher`, for use within an event loop."""
        return commands.serve.async_searcher(self)

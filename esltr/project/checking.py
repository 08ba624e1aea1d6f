"""`check`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from esltr.core.errors import EsltrError
from esltr.project.labelling import Labelling
from esltr.project.serving import Serving

if TYPE_CHECKING:
    from esltr.clicks.audit import ClickAudit
    from esltr.scoring.featureset import FeatureSet

SAMPLE_QUERIES, SAMPLE_DOCS = 100, 20


@dataclass
class CheckResult:
    server: str | None = None
    plugin: bool | None = None
    scorer: str | None = None
    documents: int | None = None
    features: int | None = None
    clicks: ClickAudit | None = None
    problems: list[str] = field(default_factory=list)
    """What stops the loop, or would make its result wrong."""
    warnings: list[str] = field(default_factory=list)
    ok: bool = True

    @contextmanager
    def noting(self) -> Iterator[None]:
        """An error inside the block is one more problem, and the other checks go on."""
        try:
            yield
        except (EsltrError, OSError) as error:
            self.problems += [str(error)] * (str(error) not in self.problems)


class Checking(Labelling, Serving):
    def check(self) -> CheckResult:
        """Look at the cluster, the queries, the feature set, the promoted model and the click log."""
        from esltr.features.files import read_featureset
        from esltr.features.lint import doubts

        found, features = CheckResult(), None
        with found.noting():
            features = read_featureset(self.root / self.config.featureset)
            found.features = len(features)
            found.problems += map(str, features.undeclared(self.site))
            found.warnings += [str(feature.error(doubt)) for feature, doubt in doubts(features)]
        with found.noting():
            if self.config.clicks or not self.config.judgments:
                found.clicks = self.audit_clicks()
                found.problems += found.clicks.problems
                found.warnings += found.clicks.warnings
        with found.noting():
            self._check_cluster(found, features)
        found.ok = not found.problems
        return found

    def _check_cluster(self, found: CheckResult, features: FeatureSet | None) -> None:
        from esltr.core.yamlfile import read_document
        from esltr.features.index import fields_of
        from esltr.features.lint import unknown_fields

        index, server = self.config.index, self.cluster.server
        found.server, found.plugin = str(server), server.plugin
        fields = fields_of(self.cluster, index)
        found.documents = self.cluster.search(index, {"size": 0, "track_total_hits": True})["hits"]["total"][
            "value"
        ]
        in_query = read_document(self.file).where(["query"])
        found.problems += [
            f"{in_query}: query: {fault}" for fault in unknown_fields(self.config.query, fields)
        ]
        faults = [
            (each, fault)
            for each in features or ()
            if each.language != "derived_expression"
            for fault in unknown_fields(each.template, fields)
        ]
        found.problems += [str(feature.error(fault)) for feature, fault in faults]
        found.scorer = self.scorer.name
        if (promoted := self.models.promoted) and not self.scorer.has(promoted):
            found.problems.append(f"the cluster lacks the promoted model. Run `esltr deploy {promoted}`")
        with found.noting():
            self._try_queries(self.config.experiment.rankers)
        if features and not any(features.undeclared(self.site)):
            self._try_features(found, features.only(features.names), {feature.name for feature, _ in faults})

    def _try_features(self, found: CheckResult, features: FeatureSet, blamed: set[str]) -> None:
        import orjson
        import pyarrow as pa

        from esltr.core.tables import matrix_of
        from esltr.features.lint import idle
        from esltr.scoring.rankers import Ranker
        from esltr.scoring.ranking import rank
        from esltr.scoring.titles import likely_queries

        searches = found.clicks.usual_searches if found.clicks else []
        searches = searches or [(query, "{}") for query in likely_queries(SAMPLE_QUERIES, self.searches)]
        asked = [self.site.params(query, orjson.loads(params)) for query, params in searches]
        pages = rank(Ranker(), asked, SAMPLE_DOCS, self.site, self.searches)
        pairs = [
            {"query": query, "params": params, "doc": hit["_id"]}
            for (query, params), hits in zip(searches, pages, strict=True)
            for hit in hits or ()
        ]
        if not pairs:
            found.problems.append(
                f"the query finds nothing in '{self.config.index}' for {len(asked)} likely searches"
            )
            return
        values = matrix_of(self.feature_values(pa.Table.from_pylist(pairs)).table, features.names)
        found.warnings += [
            str(each.error(doubt)) for each, doubt in idle(features, values) if each.name not in blamed
        ]

"""Clicks against graded relevance, after Zhang et al., "Modeling Click and Relevance Relationship"."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.calibration.curves import Curve, Scatter
from esltr.calibration.mcrank import mcrank
from esltr.calibration.positions import PositionPriors
from esltr.calibration.signals import SIGNALS, THRESHOLDS, Signals, pair_names, read_signals
from esltr.clicks.arrays import Floats, Ints, encoded, sums
from esltr.clicks.cleaning import Rules
from esltr.core.errors import InputError
from esltr.core.queries import keys_of
from esltr.logs.searchlog import Removal, SearchLog

FEWEST_PAIRS = 20
JUDGED_PAIRS = 50_000
LEAST_GAIN = 0.01
"""The R squared that another signal, or a polynomial of a higher order, must add to be chosen."""
STRAIGHT_SHARE = 0.1
LONGER_THAN_ANY_VISIT = 86_400.0
"""As `labels.min_dwell`, this keeps only last clicks and those whose dwell is unknown."""
CLEAR_GAIN = 2.5
"""The standard errors by which a signal must fit better than the one in use. There are five others to try."""
_MIN_DWELLS = (0.0, *THRESHOLDS, LONGER_THAN_ANY_VISIT)

type FeaturesOf = Callable[[pa.Table], tuple[pa.Table, NDArray[np.float32]]]
"""Returns those of these pairs that the index has, and their features."""


@dataclass(frozen=True)
class SignalFit:
    """A row of the paper's Table 1."""

    name: str
    definition: str
    share: float
    """Of all clicks."""
    min_dwell: float
    """The value of `labels.min_dwell` that gives this signal."""
    curve: Curve
    rates: list[float]
    """For each band of relevance."""


@dataclass(frozen=True)
class Calibration:
    output: Path
    pairs: int
    judged_pairs: int
    """Of the pairs, those with a grade."""
    relevance_from: str
    positions: PositionPriors
    bands: list[float]
    """The mean relevance in each."""
    signals: list[SignalFit]
    best: SignalFit
    """The signal that the labels use now, unless another fits better by more than chance."""
    advice: str
    orders: list[Curve]
    """The paper's Table 2, for the best signal."""
    curve: Curve
    """The simplest of them that fits nearly as well as any."""
    removed: list[Removal]
    warnings: list[str]


def calibrate(
    log: SearchLog, rules: Rules, judgments: pa.Table, features: FeaturesOf | None, output: Path
) -> tuple[Calibration, pa.Table]:
    """Return the calibration, and the judgments with a `relevance` on the scale of the labels.

    Without `features`, a pair's relevance is its own grade, and unjudged pairs are left out.
    """
    keys = keys_of(judgments["query"].combine_chunks(), rules.language)
    grades = np.maximum(judgments["grade"].to_numpy(), 0)
    grades /= grades.max() or 1
    same, judged = encoded(pair_names(keys, judgments["doc"].combine_chunks()))
    signals = read_signals(log, rules, judged)
    known = pc.index_in(pair_names(signals.pairs["group"], signals.pairs["doc"]), judged).fill_null(-1)
    own = np.append(sums(same, grades) / np.bincount(same), np.nan)[known.to_numpy()]
    seed = rules.settings.seed
    relevance = _predicted(signals, judgments, keys, grades, features, seed) if features else own
    kept = ~np.isnan(relevance)
    if kept.sum() < FEWEST_PAIRS or np.ptp(relevance[kept]) < 1e-6:
        raise InputError(
            f"{kept.sum()} pairs of the log have a relevance, and calibration needs {FEWEST_PAIRS} that are "
            f"not all alike. The judgments have pairs such as '{judgments['query'][0]}' and "
            f"'{judgments['doc'][0]}'; the log has '{signals.pairs['query'][0]}' and "
            f"'{signals.pairs['doc'][0]}'"
        )

    if not signals.rates[0, kept].any():
        raise InputError(
            f"none of the {kept.sum():,} pairs that have a relevance has a click, so there is nothing to "
            "fit. Grade results that searchers click, or collect more of the log"
        )

    scatter, rates = Scatter(relevance[kept], signals.views[kept]), signals.rates[:, kept]
    fits = _fits(scatter, rates, signals.clicks, min(2, scatter.highest_order))
    used = max(at for at, fit in enumerate(fits) if fit.min_dwell <= rules.settings.min_dwell)
    query = encoded(signals.pairs["group"].combine_chunks())[0][kept]
    best = _best_signal(scatter, rates, fits, used, query)
    orders = [scatter.fit(rates[best], order) for order in range(1, scatter.highest_order + 1)]
    curve = next(each for each in orders if each.r_squared >= max(o.r_squared for o in orders) - LEAST_GAIN)
    rises = orders[0].coefficients[1] > 0
    top = float(np.quantile(signals.labels, 0.99))
    scale = scatter.weight @ signals.labels[kept] / (scatter.weight @ rates[best] or 1)
    on_scale = scale * _rising(curve, scatter.relevance, grades) if rises else top * grades
    calibration = Calibration(
        output,
        int(kept.sum()),
        int((kept & ~np.isnan(own)).sum()),
        "McRank, out of fold" if features else "the grades",
        signals.positions,
        scatter.banded(scatter.relevance).tolist(),
        fits,
        fits[best],
        _advice(fits[best], fits[used], rules.settings.min_dwell),
        orders,
        curve,
        log.ledger,
        _warnings(signals, rises),
    )
    return calibration, judgments.append_column("relevance", pa.array(np.minimum(on_scale, 1)))


def _fits(scatter: Scatter, rates: Floats, clicks: Floats, order: int) -> list[SignalFit]:
    return [
        SignalFit(
            *described, float(count / clicks[0]), dwell, scatter.fit(own, order), scatter.banded(own).tolist()
        )
        for described, count, dwell, own in zip(SIGNALS.items(), clicks, _MIN_DWELLS, rates, strict=True)
    ]


def _best_signal(scatter: Scatter, rates: Floats, fits: list[SignalFit], used: int, query: Ints) -> int:
    """Return the number of the signal that fits best, of the one in use and those that clearly beat it.

    The error of a gain in R squared is taken over queries, since the pairs of one query share their searches.
    """
    parts = [sums(query, scatter.pull(own, fit.curve)) for own, fit in zip(rates, fits, strict=True)]
    r_squared = np.array([fit.curve.r_squared_of_pairs for fit in fits])
    error = np.linalg.norm(np.array(parts) - parts[used], axis=1)
    clear = r_squared - r_squared[used] > np.maximum(CLEAR_GAIN * error, LEAST_GAIN)
    return max([used, *np.flatnonzero(clear).tolist()], key=r_squared.__getitem__)


def _advice(best: SignalFit, used: SignalFit, min_dwell: float) -> str:
    if best is used:
        return f"No signal fits clearly better than {used.name}, so leave labels.min_dwell at {min_dwell:g}."
    longest = ", which no visit reaches" if best.min_dwell == LONGER_THAN_ANY_VISIT else ""
    return (
        f"{best.name} fits clearly better than {used.name}, which the labels use now. "
        f"To label with it, set labels.min_dwell to {best.min_dwell:g}{longest}."
    )


def _predicted(
    signals: Signals, judgments: pa.Table, keys: pa.Array, grades: Floats, features: FeaturesOf, seed: int
) -> Floats:
    """Return McRank's relevance for each pair of the log, or NaN where the index lacks the document."""
    count, query = len(signals.pairs), encoded(keys)[0]
    draw = np.random.default_rng(seed).random(query.max() + 1)
    sample = np.flatnonzero(draw[query] * len(query) < JUDGED_PAIRS)
    graded = judgments.take(sample).select(["query", "doc"]).append_column("group", keys.take(sample))
    graded = graded.append_column("params", pa.repeat("{}", len(sample)))
    both = pa.concat_tables([signals.pairs, graded.select(signals.pairs.column_names)])
    found, values = features(both.append_column("row", pa.array(np.arange(len(both)))))
    row, relevance = found["row"].to_numpy(), np.full(len(both), np.nan)
    targets = np.append(np.full(count, np.nan), grades[sample])
    relevance[row] = mcrank(values, targets[row], encoded(both["group"].combine_chunks())[0][row], seed)
    return relevance[:count]


def _rising(curve: Curve, seen: Floats, grades: Floats) -> Floats:
    """Return the curve at each grade, held level where it would fall or was not seen.

    A small share of a straight line is mixed in, so that a higher grade always stays higher.
    """
    grid = np.linspace(seen.min(), seen.max(), 201)
    level = np.maximum.accumulate(np.maximum(curve(grid), 0))
    straight: Floats = level[-1] * grades
    return STRAIGHT_SHARE * straight + (1 - STRAIGHT_SHARE) * np.interp(grades, grid, level)


def _warnings(signals: Signals, rises: bool) -> list[str]:
    clicks = signals.clicks[0]
    found = {
        "There is no randomised flight, and few documents changed rank, so the position priors also hold "
        "what the old ranker got right. Add a shuffle group to the experiment": (
            signals.positions.source == "click-through by rank"
        ),
        "No click has a known dwell under 30 s, so the dwell rules cannot be told apart": (
            clicks == signals.clicks[-2]
        ),
        "Clicks do not rise with relevance here, so a straight line puts grades on their scale": not rises,
        f"With only {clicks:,.0f} clicks, the curves are rough": clicks < 2000,
    }
    return [warning for warning, holds in found.items() if holds]

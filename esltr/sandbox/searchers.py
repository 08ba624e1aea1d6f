"""Simulated searchers. Each kind is a standard click model, and none is the DBN that `label` fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from esltr.core.files import Json

type Kind = Literal["position", "cascade", "trust"]

CLICK_IF_IRRELEVANT, CLICK_IF_RELEVANT = 0.08, 0.65
STOP_IF_IRRELEVANT, STOP_IF_RELEVANT = 0.1, 0.7
PATIENCE = 0.9
TRUST = 0.35
DWELL_IF_IRRELEVANT, DWELL_IF_RELEVANT = 8.0, 90.0
BUY_IF_IRRELEVANT, BUY_IF_RELEVANT = 0.01, 0.1
MEDIAN_PRICE, PRICE_SPREAD = 20.0, 1.0
"""Prices are log-normal: one in a hundred is ten times the median."""


@dataclass(frozen=True)
class Click:
    place: int
    """From 0, among the hits."""
    dwell: float


def browse(kind: Kind, relevance: Sequence[float], chance: Random) -> list[Click]:
    """The clicks of one search, given each hit's relevance in [0, 1].

    - position: rank k is seen with probability 1/k, whatever else happens.
    - cascade: reads down the page, and may stop after a click or give up.
    - trust: as position, but an irrelevant hit at rank k draws a further TRUST/k of clicks.
    """
    clicks = []
    for place, worth in enumerate(relevance):
        if kind != "cascade" and chance.random() * (place + 1) >= 1:
            continue
        noise = CLICK_IF_IRRELEVANT + (TRUST / (place + 1) if kind == "trust" else 0)
        stop = 0.0
        if chance.random() < _between(noise, CLICK_IF_RELEVANT, worth):
            dwell = chance.expovariate(1 / _between(DWELL_IF_IRRELEVANT, DWELL_IF_RELEVANT, worth))
            clicks.append(Click(place, round(dwell, 1)))
            stop = _between(STOP_IF_IRRELEVANT, STOP_IF_RELEVANT, worth)
        if kind == "cascade" and chance.random() >= (1 - stop) * PATIENCE:
            break
    return clicks


def purchase(doc: str, relevance: float, chance: Random) -> Json | None:
    """The conversion that a click on this document leads to, if any. A document always has the same price."""
    if chance.random() >= _between(BUY_IF_IRRELEVANT, BUY_IF_RELEVANT, relevance):
        return None
    price = MEDIAN_PRICE * Random(doc).lognormvariate(0, PRICE_SPREAD)
    return {"doc": doc, "type": "purchase", "value": round(price, 2)}


def _between(low: float, high: float, share: float) -> float:
    return low + (high - low) * share

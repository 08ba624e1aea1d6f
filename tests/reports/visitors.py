"""Made-up searchers over days, as rows of a search log or as the gateway's lines."""

from datetime import UTC, datetime, timedelta
from random import Random

START = datetime(2025, 6, 2, tzinfo=UTC)
QUERIES = 80


def at(days):
    return (START + timedelta(days)).isoformat()


def day_of(row):
    return (datetime.fromisoformat(row["time"]) - START) / timedelta(1)


def _searches(seed, sessions, days, group, queries):
    chance = Random(f"{seed} {group} {days}")
    for _ in range(sessions):
        session, start = chance.randbytes(8).hex(), chance.uniform(*days)
        for turn in range(chance.choice([1, 1, 2])):
            query = f"thing {chance.choice(queries)}"
            yield (
                chance,
                {"session": session, "time": at(start + turn / 2000), "group": group, "query": query},
            )


def alone(group, sessions, share, days=(0, 10), seed=0, queries=range(QUERIES)):
    """A group with one ranker, in which this `share` of the searches has a click."""
    return [
        row | {"hits": list("1234"), "clicks": [chance.choice("1123")] * (chance.random() < share)}
        for chance, row in _searches(seed, sessions, days, group, queries)
    ]


def mixed(sessions, days=(0, 10), seed=0, queries=range(QUERIES), group="mix", **appeal):
    """An interleaved group. A document is named for its team, and clicked with its appeal / its rank."""
    rows = []
    for chance, row in _searches(seed, sessions, days, group, queries):
        teams = [team for _ in range(2) for team in chance.sample(list(appeal), 2)]
        hits = [f"{team} {place // 2}" for place, team in enumerate(teams)]
        clicks = [doc for rank, doc in enumerate(hits, 1) if chance.random() < appeal[doc[:-2]] / rank]
        rows.append(row | {"hits": hits, "teams": teams, "clicks": clicks})
    return rows


def buying(rows, share, price=None, type="purchase", seed=0):
    """The rows, where a `share` of the clicks converts. That and the mean `price` are given by ranker."""
    chance, bought = Random(f"{seed} {type}"), []
    for row in rows:
        rankers = [doc[:-2] if "teams" in row else row["group"] for doc in row["clicks"]]
        made = [
            {
                "doc": doc,
                "type": type,
                "value": price and round(price[ranker] * chance.lognormvariate(-0.32, 0.8), 2),
            }
            for doc, ranker in zip(row["clicks"], rankers, strict=True)
            if chance.random() < share[ranker]
        ]
        bought.append(row | {"conversions": [*row.get("conversions", ()), *made]})
    return bought


def described(day, experiment="e1", name="default", **weights):
    """The gateway's `experiment` line. The group `mix` interleaves bm25 with new."""
    groups = [
        {"name": group, "weight": weight}
        | (
            {"kind": "interleaved", "rankers": ["bm25", "new"]}
            if group == "mix"
            else {"kind": "single", "rankers": [group]}
        )
        for group, weight in weights.items()
    ]
    return {
        "esltr": 1,
        "type": "experiment",
        "time": at(day),
        "experiment": experiment,
        "name": name,
        "groups": groups,
    }


def served(rows, experiment="e1"):
    """The rows as the gateway's lines. A click comes 20 s after its page."""
    for row in rows:
        search = {"esltr": 1, "search": f"{row['session']} {row['time']}"}
        yield (
            {key: value for key, value in row.items() if key != "clicks"}
            | search
            | {"type": "search", "experiment": experiment}
        )
        for doc in row["clicks"]:
            yield search | {"type": "click", "time": at(day_of(row) + 20 / 86_400), "doc": doc}

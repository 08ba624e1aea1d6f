"""`_msearch`: the searches in it that show results for the keywords join the test, each by itself."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import batched

from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.gateway import exact
from esltr.gateway.admission import admit
from esltr.gateway.filter_path import trimmed
from esltr.gateway.gateway import Answer, Gateway
from esltr.gateway.request import SiteRequest
from esltr.gateway.steps import decoded, with_format
from esltr.scoring.search import UnrankableError

_OF_THE_WHOLE = ("filter_path", "pretty", "max_concurrent_searches")


@dataclass(frozen=True)
class Part:
    """One search of an `_msearch`."""

    lines: tuple[bytes, ...]
    header: Json
    body: Json

    def is_on(self, index: str, by_default: bool) -> bool:
        named = self.header.get("index", self.header.get("indices"))
        return by_default if named is None else named in (index, [index])


def parts_of(content: bytes) -> list[Part]:
    """Raises `ValueError`. An empty line stands for an empty header."""
    pairs = batched(content.rstrip().split(b"\n"), 2, strict=True)
    parts = [Part(lines, exact.loads(lines[0].strip() or b"{}"), exact.loads(lines[1])) for lines in pairs]
    if not all(isinstance(part.header, dict) and isinstance(part.body, dict) for part in parts):
        raise ValueError("each line should be an object")
    return parts


async def search_many(
    gateway: Gateway, incoming: SiteRequest, parts: list[Part], on_index: list[bool]
) -> Answer:
    """The reply to the whole request. `on_index` says which of its parts search the project's index."""
    try:
        if any(on_index):
            admit(incoming, gateway.serving, gateway.setup.site)
            joining = [
                at for at, part in enumerate(parts) if on_index[at] and _shows(part, incoming.keywords)
            ]
            if not joining:
                raise UnrankableError("no_keywords")
            if answer := await _split(gateway, incoming, parts, joining):
                return answer
    except UnrankableError as error:
        gateway.journal.bypass(error.reason, bool(incoming.source))
    return Answer.of(await gateway.pass_through(incoming))


async def _split(
    gateway: Gateway, incoming: SiteRequest, parts: list[Part], joining: list[int]
) -> Answer | None:
    """None if a part is refused, since only the cluster can say whether that fails the others too."""
    url_params = {name: value for name, value in incoming.url_params.items() if name not in _OF_THE_WHOLE}
    path = gateway.setup.search_path + "/template" * incoming.path.endswith("/template")

    async def alone(part: Part) -> Answer:
        own = {name: _text(value) for name, value in part.header.items() if name not in ("index", "indices")}
        headers = with_format(incoming.headers, "json")
        return await gateway.search(
            replace(incoming, path=path, body=part.lines[1], url_params=url_params | own, headers=headers)
        )

    async def others() -> Iterator[Json]:
        if not (lines := [line for at, part in enumerate(parts) if at not in joining for line in part.lines]):
            return iter(())
        rest = replace(incoming, body=b"\n".join([*lines, b""]), url_params=url_params)
        return iter(list(decoded(await gateway.pass_through(rest))["responses"]))

    try:
        rest, answers = await asyncio.gather(others(), asyncio.gather(*(alone(parts[at]) for at in joining)))
    except ClusterError as error:
        if (error.status or 0) >= 429:
            raise
        return None
    if any(400 <= answer.status < 429 for answer in answers):
        return None
    own = {at: _as_part(answer) for at, answer in zip(joining, answers, strict=True)}
    replies = [own.get(at) or next(rest) for at in range(len(parts))]
    whole = {"took": max(each.get("took", 0) for each in replies), "responses": replies}
    if filter_path := incoming.url_params.get("filter_path"):
        only_excludes = all(each.startswith("-") for each in filter_path.split(","))
        whole = trimmed(whole, filter_path if only_excludes else f"{filter_path},responses.ext.esltr")
    return Answer(
        200, answers[0].headers, whole, next((each.search for each in answers if each.search), None)
    )


def _shows(part: Part, keywords: str | None) -> bool:
    """Whether it asks for hits, and for the searcher's words. Others count facets, or recommend things."""
    text = exact.dumps(part.body).decode().casefold()
    words = exact.dumps(" ".join(str(keywords).split())).decode()[1:-1].casefold().split()
    return part.body.get("size") != 0 and all(word in text for word in words)


def _as_part(answer: Answer) -> Json:
    reply = exact.loads(answer.content) if isinstance(answer.content, bytes) else answer.content
    return {**reply, "status": answer.status}


def _text(value: object) -> str:
    """A value of a part's header, as a URL has it."""
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)

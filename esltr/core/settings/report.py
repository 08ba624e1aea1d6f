"""How an experiment's log is judged."""

from pydantic import Field

from esltr.core.settings import Settings

CLICKS, REVENUE = "clicks", "revenue"
"""The goals that are not the type of a conversion."""


class ReportSettings(Settings):
    """What the verdict asks for. Choose these before the test starts."""

    goal: str = Field(CLICKS, min_length=1)
    """What decides: `clicks`, a conversion's type such as `purchase`, or `revenue`."""
    alpha: float = Field(0.05, gt=0, le=0.5)
    """The chance of any wrong verdict, over all comparisons and however often you look."""
    margin: float = Field(0.02, ge=0.001, lt=0.5)
    """Two interleaved rankers are alike if the preference is within this of 0. At 0.02, that is 52 to 48."""
    click_margin: float = Field(0.01, ge=0.0001, lt=1)
    """Without interleaving, two groups are alike if their click-through rates differ by less than this."""
    max_loss: float = Field(0.2, ge=0.01, le=1)
    """With conversions, "Ship" waits until a loss of this share of orders and of revenue is ruled
    out. At 1 it does not wait."""
    max_added_ms: float = Field(100, ge=0)
    """A ranker is not shipped if it adds more than this to the median latency, or twice this to the 95th
    percentile."""
    control: str | None = None
    """The ranker or group to beat. The default is `bm25`, `control` or `baseline`, if the log has one."""
    max_session_searches: int = Field(50, ge=1)
    """A session with more searches is taken for a robot, and left out."""
    session_minutes: float = Field(30, ge=0, le=10_080)
    """A session is finished once it has had no search for this long."""
    page_size: int | None = Field(None, ge=1)
    """For a log that is not the gateway's: a search with more hits than this went past page one."""
    max_orphan_share: float = Field(0.05, ge=0, le=1)
    """The verdict is withheld if more of the clicks than this belong to no result that was shown."""
    max_fallback_share: float = Field(0.05, ge=0, le=1)
    """The verdict is withheld if more of a group's searches than this got the site's own results."""
    seed: int = Field(0, ge=0)
    """For the bootstrap. The verdict does not depend on it."""

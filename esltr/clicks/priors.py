"""What is learnt once for the whole log: perseverance, and the priors of attractiveness and satisfaction."""

from dataclasses import dataclass

from esltr.clicks import dbn
from esltr.clicks.arrays import Floats
from esltr.clicks.patterns import Pages


@dataclass(frozen=True)
class ClickModel:
    perseverance: float = dbn.TEXTBOOK_PERSEVERANCE
    attractiveness: float = 0.5
    attractiveness_strength: float = 2.0
    satisfaction: float = 0.5
    satisfaction_strength: float = 2.0

    def fit(self, pages: Pages, tolerance: float) -> dbn.Fit:
        a = dbn.Beta(self.attractiveness, self.attractiveness_strength)
        return dbn.fit(
            pages, a, dbn.Beta(self.satisfaction, self.satisfaction_strength), self.perseverance, tolerance
        )

    def confidence(self, examinations: Floats) -> Floats:
        return examinations / (examinations + self.attractiveness_strength)


def learn(pages: Pages) -> ClickModel:
    return ClickModel(0.9, float((pages.clicks.sum() + 1) / (pages.views.sum() + 2)) * 2, 5.0)

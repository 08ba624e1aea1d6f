"""How an experiment's log is judged."""

from esltr.core.settings import Settings


class ReportSettings(Settings):
    pass

"""How click logs are read and turned into judgments."""

from esltr.core.settings import Settings


class LogFormat(Settings):
    pass


class LabelSettings(Settings):
    pass

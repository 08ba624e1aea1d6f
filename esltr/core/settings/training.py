"""How features are logged and models are trained."""

from esltr.core.settings import Settings


class LoggingSettings(Settings):
    pass


class TrainingSettings(Settings):
    pass

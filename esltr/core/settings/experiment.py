"""The live experiment and the gateway that serves it."""

from esltr.core.settings import Settings


class ExperimentSettings(Settings):
    pass


class GatewaySettings(Settings):
    pass

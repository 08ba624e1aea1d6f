"""The errors that esltr raises on purpose. Each message says what, where, and what to do next."""

from os import PathLike


class EsltrError(Exception):
    """The root. The CLI shows any of these as one message, without a traceback."""


class InputError(EsltrError):
    """A file or an argument cannot be used as it is."""

    def __init__(self, message: str, file: str | PathLike[str] | None = None, line: int | None = None):
        place = f"{file}:{line}: " if file and line else f"{file}: " if file else ""
        super().__init__(place + message)


class ClusterError(EsltrError):
    """The cluster cannot be reached, or it refused. `status` is None where no reply came."""

    def __init__(self, message: str, status: int | None = None):
        super().__init__(message)
        self.status = status


class BusyError(EsltrError):
    """Another process has the workspace, so nothing was done."""

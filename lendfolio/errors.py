"""Failures that the user can remedy. Each message gives the cause and the remedy."""


class LendfolioError(Exception):
    exit_code = 1


class ServerError(LendfolioError):
    """The server that records the runs does not answer."""


class SettingsError(LendfolioError):
    """A parameter or an option is misspelt or has a bad value."""

    exit_code = 2


class InputError(LendfolioError):
    """A file cannot be read, or what it holds cannot be trusted."""

    exit_code = 3


class InfeasibleError(LendfolioError):
    """No portfolio meets the request."""

    exit_code = 4


class ModelError(LendfolioError):
    """No sound model can be trained or loaded."""

    exit_code = 5


class BusyError(LendfolioError):
    """Another command holds the workspace."""

    exit_code = 6

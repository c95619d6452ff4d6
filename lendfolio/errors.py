"""Failures that the user can remedy. Each message gives the cause and the remedy."""


class LendfolioError(Exception):
    exit_code = 1
    is_passing = False  # whether it may go away unaided, so that a flow tries the stage again


class ServerError(LendfolioError):
    """A server does not answer."""

    is_passing = True


class KilledError(LendfolioError):
    """A stage's process ended without a word."""

    is_passing = True


class CancelledError(LendfolioError):
    """A person stopped the run."""


class SettingsError(LendfolioError):
    """A parameter or an option is misspelt or has a bad value."""

    exit_code = 2


class InputError(LendfolioError):
    """A file cannot be read, or what it holds cannot be trusted."""

    exit_code = 3


class ChangingInputError(InputError):
    """A file is still being written."""

    is_passing = True


class InfeasibleError(LendfolioError):
    """No portfolio meets the request."""

    exit_code = 4


class ModelError(LendfolioError):
    """No sound model can be trained or loaded."""

    exit_code = 5


class BusyError(LendfolioError):
    """Another command holds the workspace."""

    exit_code = 6
    is_passing = True


def explained(error: Exception) -> str:
    """The cause and the remedy, as far as they are known."""
    if isinstance(error, LendfolioError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free disk space."
    return f"{error!r} was not expected. Check the free disk space, or set LENDFOLIO_TRACEBACK=1 to see where it arose."

"""The real commands in the test's own process, which spares each the seconds of importing torch and MLflow."""

import json
from contextlib import chdir

from click.testing import CliRunner

from lendfolio.cli.main import cli
from lendfolio.errors import LendfolioError


def lendfolio(desk, *arguments, code=0):
    """As `desk.lendfolio`, for a command that starts no flow."""
    with chdir(desk.root):
        try:
            done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
            status, said = done.exit_code, done.output
        except LendfolioError as error:
            status, said = error.exit_code, str(error)
    assert status == code, said
    return json.loads(done.stdout) if "--json" in arguments else said

"""Running a study on a workspace's book."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from inspect import signature
from typing import Any

from lendfolio import studies
from lendfolio.files import read_parquet, write_json
from lendfolio.parallel import Mapper
from lendfolio.studies.study import Study
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import validated_loans
from lendfolio.workspace.graph import read_inputs
from lendfolio.workspace.report import write_page

log = logging.getLogger(__name__)

FUNCTIONS = {"models": "compare_models", "strategies": "compare_strategies", "backtest": "backtest"}


def run_study(workspace: Workspace, name: str, **options: Any) -> Study:
    """Keep the result in reports/studies, and add it to the published report."""
    read_inputs(workspace)
    function, bids = getattr(studies, FUNCTIONS[name]), read_parquet(workspace.data / "bids" / "past.parquet")
    offered = {
        "bids": bids if bids.height else None,
        "mapper": partial(_with_progress, workspace.mapper),
        **dict(workspace.params),
    }
    taken = {key: value for key, value in offered.items() if key in signature(function).parameters}
    study: Study = function(validated_loans(workspace), **taken | options)
    with workspace.in_turn():
        write_json(study.as_dict(), workspace.studies / f"{name}.json")
        if workspace.published_facts.exists():
            write_page(workspace, workspace.published_facts)
    return study


def _with_progress(mapper: Mapper, work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
    pieces = list(pieces)
    for done, result in enumerate(mapper(work, pieces), 1):
        log.info(f"Finished part {done} of {len(pieces)}.")
        yield result

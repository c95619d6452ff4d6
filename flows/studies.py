"""Running a study on a workspace's book."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

from flows.cluster import mapper_of
from flows.launch import read_inputs
from lendfolio import studies
from lendfolio.files import read_json, read_parquet, write_json, write_text
from lendfolio.parallel import Mapper
from tasks.report import page
from tasks.workspace import Workspace
from tasks.workspace.book import validated_loans

if TYPE_CHECKING:
    from lendfolio.studies.study import Study

log = logging.getLogger(__name__)

FUNCTIONS = {"models": "compare_models", "strategies": "compare_strategies", "backtest": "backtest"}


def run_study(name: str, **options: Any) -> "Study":
    """Keep the result in reports/studies, and add it to the published report."""
    workspace = Workspace.find()
    read_inputs(workspace.root)
    function, bids = getattr(studies, FUNCTIONS[name]), read_parquet(workspace.data / "bids" / "past.parquet")
    offered = {
        "bids": bids if bids.height else None,
        "mapper": partial(_with_progress, mapper_of(workspace)),
        **dict(workspace.params),
    }
    taken = {key: value for key, value in offered.items() if key in signature(function).parameters}
    study: Study = function(validated_loans(workspace), **taken | options)
    with workspace.in_turn():
        write_json(study.as_dict(), workspace.studies / f"{name}.json")
        if (facts := workspace.reports / "summary.json").exists():
            write_text(page(workspace, read_json(facts)), workspace.reports / "index.html")
    return study


def _with_progress(mapper: Mapper, work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
    pieces = list(pieces)
    for done, result in enumerate(mapper(work, pieces), 1):
        log.info(f"Finished part {done} of {len(pieces)}.")
        yield result

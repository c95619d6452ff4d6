"""The flow that Dask's workers run. Work travels inside callables, which Prefect neither searches nor stores."""

from collections.abc import Callable, Iterable
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from flows.recovery import HOOKS


@flow(name="lendfolio-spread", validate_parameters=False, persist_result=False, **HOOKS)
def spread(pieces: Callable[[], Iterable[Callable[[], Any]]]) -> Any:
    futures = [piece.submit(work) for work in pieces()]
    return iter([future.result()() for future in futures])


@task(cache_policy=NO_CACHE, persist_result=False)
def piece(work: Callable[[], Any]) -> Callable[[], Any]:
    result = work()
    return lambda: result

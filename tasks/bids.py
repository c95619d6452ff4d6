"""Read and check the bids. Those on issued loans are kept apart, so that today's bids retrain nothing."""

import polars as pl

from lendfolio.files import read_parquet, write_json, write_parquet
from lendfolio.reading import read_bids
from lendfolio.workspace import Workspace
from lendfolio.workspace.checking import recorded_checks
from lendfolio.workspace.raw import log_accounts, steady_inputs


def run(workspace: Workspace) -> None:
    with steady_inputs(workspace, "bids") as paths, recorded_checks(workspace, "bids") as checks:
        reading = read_bids(paths, workspace.params.data, checks)
    book, folder = read_parquet(workspace.loans, ["loan_id", "status"]), workspace.data / "bids"
    is_past = pl.col("loan_id").is_in(book.filter(pl.col("status") != "listed")["loan_id"].implode())
    write_parquet(reading.bids.filter(is_past), folder / "past.parquet")
    write_parquet(reading.bids.filter(~is_past), folder / "open.parquet")
    write_parquet(reading.quarantine, folder / "quarantine.parquet")
    write_json(reading.summary, folder / "summary.json")
    if paths:
        log_accounts(reading.summary, "bids")

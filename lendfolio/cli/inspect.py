"""`lendfolio inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lendfolio.cli.data_options import data_options
from lendfolio.cli.shared import PATH, json_option, show
from lendfolio.errors import InputError, SettingsError

if TYPE_CHECKING:
    from lendfolio.reading import DataSettings, Draft


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, help="Write the loans here, in the standard columns (.csv or .parquet).")
@click.option("--quarantine", type=PATH, help="Write every refused row's number and reason here.")
@click.option("--mapping", type=PATH, help="A YAML file that says what a lender's columns mean.")
@click.option("--draft", type=PATH, help="Draft a mapping for the file, and write it here.")
@data_options
@json_option
def inspect(
    paths: tuple[Path, ...],
    output: Path | None,
    quarantine: Path | None,
    mapping: Path | None,
    draft: Path | None,
    data: dict[str, Any],
    as_json: bool,
) -> None:
    """Say what is read from loan books, listings or bids, and what is refused."""
    from lendfolio import files
    from lendfolio.reading import DataSettings, Draft, inspect_files
    from lendfolio.reports.inspection import describe_inspection

    named = [path.resolve() for path in (output, quarantine, draft) if path]
    if len(set(named)) < len(named) or {path.resolve() for path in (*paths, mapping) if path} & set(named):
        raise SettingsError("An output would overwrite an input or another output. Give it another name.")
    settings = DataSettings(**data)
    drafted = _write_draft(paths, settings, draft) if draft else None
    try:
        found = inspect_files(paths, mapping, settings)
    except InputError as error:
        if drafted and not mapping:
            cause = f"{drafted.file} cannot be read as it is." if drafted.still_needed else str(error)
            raise _unfinished(drafted, draft, as_json, cause) from None
        raise
    if isinstance(found, Draft):
        raise _unfinished(drafted or found, draft, as_json, f"{found.file} is in no layout that Lendfolio knows.")
    for content, path in ((found.table, output), (found.quarantine, quarantine)):
        if path:
            (files.write_parquet if path.suffix.lower() == ".parquet" else files.write_csv)(content, path)
    lines = describe_inspection(found) + [f"Wrote {path}" for path in (output, draft) if path]
    lines += [f"Still needed: {need}." for need in (drafted.still_needed if drafted and not mapping else ())]
    result = {**found.summary, "columns": found.table.columns, "quarantine": found.quarantine.to_dicts()}
    show(as_json, result, "\n".join(lines))


def _write_draft(paths: tuple[Path, ...], settings: "DataSettings", path: Path) -> "Draft":
    from lendfolio import files
    from lendfolio.reading import draft_for

    if path.exists():
        raise SettingsError(f"{path} exists, and a draft would overwrite it. Pass it with --mapping, or name another.")
    drafted = draft_for(paths, settings)
    files.write_text(drafted.text, path)
    return drafted


def _unfinished(drafted: "Draft", path: Path | None, as_json: bool, cause: str) -> InputError:
    if as_json or not path:
        result = {"file": drafted.file, "draft": drafted.text, "still_needed": drafted.still_needed}
        show(as_json, result, drafted.text.rstrip())
    place = f"A draft mapping is in {path}" if path else "Save the draft mapping above (--draft does it)"
    needed = "".join(f"\n  Still needed: {need}." for need in drafted.still_needed)
    return InputError(f"{cause}\n{place}; check it and pass it with --mapping.{needed}")

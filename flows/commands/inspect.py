"""`lendfolio inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flows.commands.data_options import data_options
from flows.commands.output import PATH, json_option, show
from lendfolio.errors import InputError, SettingsError

if TYPE_CHECKING:
    import polars as pl

    from lendfolio.reading import Draft

SHOWN_ROWS = 20


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, help="Write the loans here, in the standard columns (.csv or .parquet).")
@click.option("--quarantine", type=PATH, help="Write every refused row's number and reason here.")
@click.option("--mapping", type=PATH, help="A YAML file that says what a lender's columns mean.")
@click.option("--draft", type=PATH, help="Write the mapping drafted for an unknown file here.")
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
    from lendfolio import files, reading

    named = [path.resolve() for path in (output, quarantine) if path]
    if len(set(named)) < len(named) or {path.resolve() for path in (*paths, mapping) if path} & set(named):
        raise SettingsError("An output would overwrite an input or the other output. Give it another name.")
    settings = reading.DataSettings(**data)
    try:
        result = reading.read_loans(paths, mapping, settings)
        table, refused, summary = result.loans.drop("source_file", "source_row"), result.quarantine, result.summary
    except reading.UnknownLayoutError as error:
        if not reading.bid_layout(error.sheet):
            if mapping:
                raise
            raise _with_draft(error.sheet.name, reading.draft_mapping(error.sheet), draft, as_json) from None
        bids = reading.read_bids(paths, settings.model_copy(update={"max_quarantined_share": 1}))
        table, refused, summary = bids.bids, bids.quarantine, bids.summary
    else:
        try:
            reading.check_quarantine(refused, result.summary, settings)
        except InputError as error:
            summary["notes"].append(f"A run would stop. {error}")

    for content, path in ((table, output), (refused, quarantine)):
        if path:
            (files.write_parquet if path.suffix.lower() == ".parquet" else files.write_csv)(content, path)
    lines = [*_described(summary, table, refused), *([f"Wrote {output}"] if output else [])]
    show(as_json, summary | {"columns": table.columns, "quarantine": refused.to_dicts()}, "\n".join(lines))


def _with_draft(name: str, drafted: "Draft", path: Path | None, as_json: bool) -> InputError | SettingsError:
    from lendfolio import files

    if path and path.exists():
        return SettingsError(f"{path} exists, and a draft would overwrite it. Pass it with --mapping, or name another.")
    if path:
        files.write_text(drafted.text, path)
    if as_json or not path:
        show(
            as_json, {"file": name, "draft": drafted.text, "still_needed": drafted.still_needed}, drafted.text.rstrip()
        )
    place = f"A draft mapping is in {path}" if path else "Save the draft mapping above (--draft does it)"
    needed = "".join(f"\n  Still needed: {need}." for need in drafted.still_needed)
    return InputError(
        f"{name} is in no layout that Lendfolio knows. {place}; check it and pass it with --mapping.{needed}"
    )


def _described(summary: dict[str, Any], table: "pl.DataFrame", refused: "pl.DataFrame") -> list[str]:
    from lendfolio.loans.features import FEATURES
    from lendfolio.loans.schema import EXTRA_PREFIX

    def rows(title: str, entries: list[tuple[str, int | None, str]], count: int, more: str) -> list[str]:
        lines = [title] if entries else []
        for name, row, reason in entries[:SHOWN_ROWS]:
            place = [name] * (len(summary["files"]) > 1) + [f"row {row}"] * (row is not None)
            lines.append(f"  {', '.join(place)}: {reason}" if place else f"  {reason}")
        return lines + [f"  ... {count:,} in all; {more}"] * (len(entries) > SHOWN_ROWS)

    noun = {"bids": "bids", "listings": "listings"}.get(summary["kind"], "loans")
    lines = [
        f"{file['file']}: {file['platform']}, {file['kind']}"
        + (f", snapshot date {file['snapshot_date']}" if file.get("snapshot_date") else "")
        for file in summary["files"]
    ]
    lines.append(
        f"{summary['rows_read']:,} rows read = {summary.get('loans_kept', summary.get('bids_kept')):,} {noun} kept"
        f" + {summary['rows_quarantined']:,} rows quarantined + {summary['lines_skipped']:,} lines skipped"
    )
    if noun != "bids" and table.height:
        features = [name for name in table.columns if name in FEATURES or name.startswith(EXTRA_PREFIX)]
        statuses = table["status"].value_counts().sort("count", "status", descending=True).rows()
        lines += [
            "Statuses: " + ", ".join(f"{count:,} {status}" for status, count in statuses),
            *([f"Dates:    {_span(table['issue_date'], '')}"] if table["issue_date"].count() else []),
            f"Amounts:  {_span(table['amount'], ',.0f')}",
            f"Rates:    {_span(table['interest_rate'], '.2%')}",
            f"Terms:    {_span(table['term_months'], '')} months",
            "Features: " + ", ".join(name for name in features if table[name].count()),
        ]
    lines += [
        "Tape of {snapshot_date}: {new:,} new, {closed:,} closed, {reopened:,} reopened, {vanished:,} vanished".format(
            **tape
        )
        for tape in summary.get("tapes", ())
    ]
    first = refused.head(SHOWN_ROWS + 1).select("source_file", "source_row", "reason").rows()
    skipped = [(line["file"], line["row"], line["reason"]) for line in summary["skipped"]]
    lines += rows("Quarantined:", first, refused.height, "--quarantine writes every one")
    lines += rows("Skipped:", skipped, summary["lines_skipped"], "--json lists more")
    return lines + [f"Note: {note}" for note in summary["notes"]]


def _span(values: "pl.Series", form: str) -> str:
    return f"{format(values.min(), form)} to {format(values.max(), form)}"

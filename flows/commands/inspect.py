"""`lendfolio inspect`, and the options that settle how a file is read."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lendfolio.errors import InputError, SettingsError

if TYPE_CHECKING:
    import polars as pl

    from lendfolio.reading import Draft

SHOWN_ROWS = 20
FILE = click.Path(dir_okay=False, path_type=Path)
DATA_OPTIONS: dict[str, dict[str, Any]] = {
    "snapshot_date": {
        "type": click.DateTime(["%Y-%m-%d"]),
        "callback": lambda context, option, moment: moment and moment.date(),
        "help": "When the newest loan book was taken.",
    },
    "date_order": {"type": click.Choice(["day_first", "month_first"]), "help": "How to read 01/02/2024."},
    "decimal_mark": {"type": click.Choice(["point", "comma"]), "help": "How to read 1.234 and 1,234."},
    "rate_unit": {"type": click.Choice(["percent", "fraction"]), "help": "How to read an interest rate of 1.5."},
    "encoding": {"help": "Of text that is neither Unicode nor Western Windows, such as cp1250."},
    "accept": {
        "type": click.Choice(["vanished_loans", "falling_payments", "odd_installments"]),
        "multiple": True,
        "help": "Go on despite this anomaly.",
    },
}


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of `DataSettings`. The command gets those that were given as one dict, `data`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        data = {name: value for name in DATA_OPTIONS if (value := options.pop(name))}
        return command(*arguments, data=data, **options)

    for name, details in reversed(DATA_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **details)(gathered)
    return gathered


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option("-o", "--output", type=FILE, help="Write the loans here, in the standard columns (.csv or .parquet).")
@click.option("--quarantine", type=FILE, help="Write every refused row's number and reason here.")
@click.option("--mapping", type=FILE, help="A YAML file that says what a lender's columns mean.")
@click.option("--draft", type=FILE, help="Write the mapping drafted for an unknown file here.")
@data_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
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
    if as_json:
        click.echo(json.dumps(summary | {"columns": table.columns, "quarantine": refused.to_dicts()}, indent=2))
    else:
        _say([*_described(summary, table, refused), *([f"Wrote {output}"] if output else [])])


def _with_draft(name: str, drafted: "Draft", path: Path | None, as_json: bool) -> InputError | SettingsError:
    from lendfolio import files

    if path and path.exists():
        return SettingsError(f"{path} exists, and a draft would overwrite it. Pass it with --mapping, or name another.")
    if path:
        files.write_text(drafted.text, path)
    if as_json:
        click.echo(json.dumps({"file": name, "draft": drafted.text, "still_needed": drafted.still_needed}, indent=2))
    elif not path:
        _say(drafted.text.splitlines())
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


def _say(lines: list[str]) -> None:
    """File names are users' text too, and must not drive the terminal."""
    click.echo("\n".join("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines))

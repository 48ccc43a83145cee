"""Columns keep their places, and the old release's reports open whole."""

import csv
import html
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from .releases import CASE_COLUMNS, Binary, Findings, Pair, Row, case_name, rows_of

SPEC = """rounds = 6
repetitions = 12
backends = ["cpu", "cuda"]
workload = [
  { name = "spmv", sizes = 300, formats = ["csr", "ell"] },
  { name = "dot", sizes = 1000, options = { stride = [1, 2] }, threads = [1, 2] },
]
"""
"""It fills the columns of formats, options and tunings, and without a GPU it has skipped rows."""

ON_THE_PAGE = {*CASE_COLUMNS, "status"} - {"cache", "backend"}


@cache
def fresh_report(pair: Pair, binary: Binary) -> Path:
    folder = pair.empty_folder()
    (folder / "fresh.toml").write_text(SPEC)
    binary.output("run", folder / "fresh.toml", "--out", folder / "fresh.csv")
    return folder / "fresh.csv"


def samples_of(report: Path) -> Path:
    return report.with_suffix(".samples.csv")


def headers(pair: Pair, binary: Binary) -> dict[str, list[str]]:
    report = fresh_report(pair, binary)
    tables = {
        "the report": report.read_text(),
        "the samples file": samples_of(report).read_text(),
        "`compare` of one report": binary.output("compare", report, "--format", "csv"),
        "`compare` of two reports": binary.output("compare", report, report, "--format", "csv"),
    }
    return {name: next(csv.reader(text.splitlines()), []) for name, text in tables.items()}


def columns(pair: Pair) -> Findings:
    old, new = (headers(pair, binary) for binary in pair)
    for table, names in old.items():
        for index, was in enumerate(names):
            now = new[table][index] if index < len(new[table]) else "gone"
            yield None if now == was else f"column {index + 1} of {table} was {was} and is {now}"


def is_same_cell(old: str, new: str) -> bool:
    """A figure may be spelled in another way."""
    try:
        return old == new or [*map(float, old.split())] == [*map(float, new.split())]
    except ValueError:
        return False


def cells_kept(
    place: str, old: dict[str, Row], new: dict[str, Row], only: Iterable[str] = ()
) -> Findings:
    """Compares every cell of each old row, or only those of some columns."""
    for key, row in old.items():
        if key not in new:
            yield f"{place} loses {key}"
            continue
        lost = [name for name in only or row if not is_same_cell(row[name], new[key].get(name, ""))]
        yield f"{place} changes {', '.join(lost)} of {key}" if lost else None


def by_case(text: str) -> dict[str, Row]:
    return {case_name(row): row for row in rows_of(text)}


def by_sample(path: Path) -> dict[str, Row]:
    rows = rows_of(path.read_text()) if path.exists() else []
    return {"sample {round}.{sample} of {case_id}".format_map(row): row for row in rows}


def on_the_page(place: str, rows: dict[str, Row], page: str) -> Findings:
    """Each case has a table row of its own, however the page words and orders them."""
    shown = [
        set(html.unescape(re.sub(r"<[^>]*>", " ", cells)).split())
        for cells in re.findall(r"<tr\b.*?</tr>", page, re.DOTALL)
    ]
    # A report has an apostrophe before text that a spreadsheet would take for a formula.
    wanted = {
        name: {word for column in ON_THE_PAGE for word in row[column].removeprefix("'").split()}
        for name, row in rows.items()
    }
    # A case with fewer words could take the row of one that has those and more.
    for name, words in sorted(wanted.items(), key=lambda item: -len(item[1])):
        match = next((row for row in shown if words <= row), None)
        yield None if match else f"{place} loses {name}"
        if match:
            shown.remove(match)


def open_whole(pair: Pair) -> Findings:
    for report in (*pair.stored_reports(), fresh_report(pair, pair.old)):
        path, merged = pair.tree / report, pair.empty_folder() / "merged.csv"
        rows, samples = by_case(path.read_text()), by_sample(samples_of(path))

        pair.new.output("merge", report, "--out", merged)
        place = f"`merge` of {path.name}"
        yield from cells_kept(place, rows, by_case(merged.read_text()))
        yield from cells_kept(place, samples, by_sample(samples_of(merged)))

        compared = by_case(pair.new.output("compare", report, "--format", "csv"))
        place = f"`compare` of {path.name}"
        yield from cells_kept(place, rows, compared, ("device", "status", "median_s", "message"))

        page = pair.new.output("report", report, "--out", "-")
        yield from on_the_page(f"`report` of {path.name}", rows, page)

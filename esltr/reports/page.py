"""The report and the calibration, each as one HTML file with no script and nothing to fetch."""

from functools import cache
from pathlib import Path

import jinja2

from esltr.core import wording
from esltr.core.files import write_text
from esltr.reports import charts
from esltr.reports.results import ReportResult
from esltr.stats.preference import RESAMPLES, DaysWon


def write_page(output: Path, template: str, **values: object) -> None:
    write_text(output, _templates().get_template(template).render(values))


@cache
def _templates() -> jinja2.Environment:
    """In these, the functions of `wording` are filters."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        optimized=False,  # a command fills each in once
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= vars(wording) | {"number": "{:,}".format, "day": "{0.day} {0:%B %Y}".format}
    pages.globals |= {"charts": charts, "Axis": charts.Axis, "DaysWon": DaysWon}
    return pages


def write_report(report: ReportResult) -> None:
    pens = charts.pens_for((name for group in report.groups for name in group.rankers), report.control)
    first = [each.group for each in report.verdict.decisions]
    pairs = sorted(report.comparisons, key=lambda each: [*first, each.group].index(each.group))
    write_page(report.output, "report.html", report=report, pens=pens, pairs=pairs, resamples=RESAMPLES)

"""A report as one HTML file, with no script and nothing to fetch."""

from datetime import datetime

import jinja2

from esltr.core import wording
from esltr.core.files import write_text
from esltr.reports import charts
from esltr.reports.results import ReportResult
from esltr.stats.preference import RESAMPLES


def write_page(report: ReportResult) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    words = (wording.plural, wording.percent, wording.points, wording.signed, wording.split, wording.listed)
    pages.filters |= {each.__name__: each for each in (*words, wording.score)}
    pages.filters |= {"number": "{:,}".format, "day": _day, "median": wording.between}
    pens = charts.pens_for((name for group in report.groups for name in group.rankers), report.control)
    pages.globals |= {"charts": charts, "Axis": charts.Axis, "pens": pens, "resamples": RESAMPLES}
    first = [each.group for each in report.verdict.decisions]
    pairs = sorted(report.comparisons, key=lambda each: [*first, each.group].index(each.group))
    weighted = any(each.weighted for each in report.verdict.decisions)
    page = pages.get_template("report.html").render(report=report, pairs=pairs, weighted=weighted)
    write_text(report.output, page)


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"

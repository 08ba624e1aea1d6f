"""A report as one HTML file."""

import jinja2

from esltr.analysis.report import ReportResult
from esltr.core.files import write_text


def write_page(report: ReportResult) -> None:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True)
    write_text(report.output, pages.get_template("report.html").render(report=report))

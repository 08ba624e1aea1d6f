"""A calibration as one HTML file, with the paper's two tables and two figures."""

import io
from collections.abc import Callable

import jinja2
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from esltr.calibration.calibration import Calibration
from esltr.core.files import write_text


def write_page(found: Calibration) -> None:
    def signals(axes: Axes) -> None:
        for signal, marker in zip(found.signals, "osD^vP", strict=True):
            axes.plot(found.bands, signal.rates, marker=marker, markersize=4, label=signal.name)
        short = np.subtract(found.signals[0].rates, found.signals[1].rates)
        axes.plot(found.bands, short, "--", color="grey", label="Dwell under 5 s, not last")

    def fitted(axes: Axes) -> None:
        relevance = np.linspace(found.bands[0], found.bands[-1], 100)
        axes.plot(found.bands, found.best.rates, "o", label=found.best.name)
        axes.plot(relevance, found.curve(relevance), label=str(found.curve))

    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    figures = [_figure(signals), _figure(fitted)]
    write_text(found.output, pages.get_template("calibration.html").render(found=found, figures=figures))


def _figure(draw: Callable[[Axes], None]) -> str:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": draw.__name__}):
        figure, svg = Figure((7.5, 4.4), layout="constrained"), io.StringIO()
        axes = figure.subplots()
        draw(axes)
        axes.set(xlabel="Relevance", ylabel="Click-through rate, as if at rank 1", ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]

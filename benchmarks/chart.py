"""Draw each tool's time per gradient, relative to the hand-written adjoint's."""

from pathlib import Path

from cases import WORKLOADS
from results import Results

# Shapes differ as well as colours, for readers who cannot tell the colours apart.
STYLES = {
    "s2sad": {"label": "s2sad", "marker": "o", "color": "#0072b2", "s": 44, "zorder": 4},
    "jax": {"label": "JAX (jit)", "marker": "s", "color": "#e69f00", "s": 28, "zorder": 3},
    "torch": {"label": "PyTorch", "marker": "^", "color": "#8c8c8c", "s": 34, "zorder": 2},
}
SETTINGS = {
    "font.size": 10,
    "svg.fonttype": "none",  # text stays text, which keeps the file small
    "svg.hashsalt": "s2sad",  # the same results give the same file
}


def draw_chart(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullLocator

    ratios = {
        case.name: found
        for case in WORKLOADS
        if (found := {t: r for t in STYLES if (r := results.ratio(case.name, t, "hand"))})
    }
    if not ratios:
        raise ValueError("a chart needs a workload timed both by hand and with another tool")

    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(6.8, 1.1 + 0.26 * len(ratios)), layout="constrained")
        axes = figure.subplots()
        for tool, style in STYLES.items():
            points = [(row[tool], y) for y, row in enumerate(ratios.values()) if tool in row]
            if points:
                axes.scatter(*zip(*points, strict=True), linewidths=0, **style)
        axes.axvline(1, color="black", linewidth=1, label="hand-written")

        every = [1, *(ratio for row in ratios.values() for ratio in row.values())]
        axes.set(xscale="log", xlim=(min(every) / 1.5, max(every) * 1.5))
        is_wide = max(every) / min(every) > 1000
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if is_wide else (1, 2, 5)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.set_xlabel("time per gradient, relative to hand-written Numba (left is faster)")
        axes.set_yticks(range(len(ratios)), list(ratios))
        axes.set_ylim(len(ratios) - 0.5, -0.5)
        axes.set_axisbelow(True)
        axes.grid(color="#e6e6e6")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None, "Creator": None})

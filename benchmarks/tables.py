"""The results as tables, in aligned text or in Markdown."""

from dataclasses import dataclass

from cases import BATCHES, CASES, FEATURES, KERNELS, PATTERNS, SCIPY, WORKLOADS
from figures import Figure, figures
from results import FAILURES, GROWTH, Results
from tools import PACKAGES

MEASUREMENTS = {  # heading: (key, multiplier)
    "first s": ("first_s", 1),
    "min ms": ("min_s", 1e3),
    "median ms": ("median_s", 1e3),
    "first MB": ("first_mb", 1),
    "steady MB": ("steady_mb", 1),
}
WORKLOAD_RATIOS = (("peer", "s2sad"), ("s2sad", "hand"), ("peer", "hand"))


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]

    def text(self) -> str:
        lines = [self.headings, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([self.title, "-" * len(self.title), *aligned])

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join([f"### {self.title}", "", *(f"| {' | '.join(x)} |" for x in lines)])


def report(results: Results, markdown: bool) -> str:
    tables = [build(results) for build in (_details, _workloads, _growth, _kernels, _features)]
    parts = [", ".join(f"{key} {value}" for key, value in results.setup.items())]
    for table in [*tables, _summary(results)]:
        if table.rows:
            parts.append(table.markdown() if markdown else table.text())
    if failures := results.failures():
        parts.append("\n".join(["Failures:", "", *(f"- {failure}" for failure in failures)]))
    return "\n\n".join(parts)


def _number(x: float | None, multiplier: float = 1) -> str:
    if x is None:
        return "-"
    x *= multiplier
    return f"{x:.0f}" if x >= 100 else f"{x:.3g}"


def _cell(result: dict | None, key: str = "min_s", multiplier: float = 1e3) -> str:
    if result is None:
        return "-"
    if result["status"] == "ok":
        return _number(result[key], multiplier)
    return result["status"].upper() if result["status"] in FAILURES else result["status"]


def _details(results: Results) -> Table:
    rows = [
        [name, variant, *(_cell(result, *column) for column in MEASUREMENTS.values())]
        for name, case in CASES.items()
        for variant in case.variants
        if (result := results.cases.get(name, {}).get(variant))
    ]
    return Table("Every measurement", ["case", "variant", *MEASUREMENTS], rows)


def _workloads(results: Results) -> Table:
    headings = [f"{tool} ms" for tool in PACKAGES] + [f"{a} / {b}" for a, b in WORKLOAD_RATIOS]
    rows = [
        [case.name, case.module.KIND]
        + [_cell(found.get(tool)) for tool in PACKAGES]
        + [_number(results.ratio(case.name, *pair)) for pair in WORKLOAD_RATIOS]
        for case in WORKLOADS
        if (found := results.cases.get(case.name))
    ]
    return Table("Workloads", ["workload", "kind", *headings], rows)


def _growth(results: Results) -> Table:
    headings, rows = ["workload"], [[c.name] for c in WORKLOADS if results.grown.get(c.name)]
    for what, key in (("time", "min_s"), ("memory", "first_mb")):
        headings += [f"s2sad {what}", f"hand {what}", "ratio"]
        for row in rows:
            row += [_number(results.growth(row[0], tool, key)) for tool in ("s2sad", "hand")]
            row.append(_number(results.excess_growth(row[0], key)))
    return Table(f"Growth at {GROWTH} times the scale", headings, rows)


def _pair(results: Results, name: str, other: str) -> list[str]:
    found = results.cases[name]
    ratio = results.ratio(name, "s2sad", other)
    return [_cell(found.get("s2sad")), _cell(found.get(other)), _number(ratio)]


def _kernels(results: Results) -> Table:
    rows = [
        [case.name, *_pair(results, case.name, "primal")]
        for case in KERNELS
        if results.cases.get(case.name)
    ]
    return Table("Kernels", ["kernel", "gradient ms", "primal ms", "ratio"], rows)


def _features(results: Results) -> Table:
    rows = [
        [case.name, other, *_pair(results, case.name, other)]
        for case in (*FEATURES, *PATTERNS, *SCIPY, *BATCHES)
        for other in case.variants
        if other != "s2sad" and results.cases.get(case.name)
    ]
    return Table("Other derivatives", ["case", "against", "s2sad ms", "other ms", "ratio"], rows)


def _summary(results: Results) -> Table:
    def row(figure: Figure) -> list[str]:
        value = _number(figure.value) + (f" ({figure.worst})" if figure.worst else "")
        target = f"{figure.target:g} or {'more' if figure.is_floor else 'less'}"
        return [figure.label, value, target, figure.verdict]

    rows = [row(figure) for figure in figures(results)]
    return Table("Summary (means are geometric)", ["figure", "measured", "target", "verdict"], rows)

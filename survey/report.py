"""Verdicts as text. They are keyed by `package.case`."""

import re
import textwrap
from collections import Counter, defaultdict

from survey.judge import Verdict

STATUSES = ("compiled", "uncompiled", "refused", "crashed", "wrong", "timed out")


def listing(name: str, verdict: Verdict, verbose: bool) -> str:
    why = ": ".join(filter(None, [verdict.place, verdict.reason]))
    line = f"{verdict.status:17} {verdict.seconds:5.1f} s  {name}  {why}".rstrip()
    if verbose and verdict.detail:
        line += "\n" + textwrap.indent(verdict.detail.rstrip(), "    ")
    return line


def blockers(verdicts: dict[str, Verdict]) -> str:
    """Reasons that differ only in the code that they quote, or in a line number, are one."""
    groups = defaultdict(list)
    for name, verdict in verdicts.items():
        if verdict.reason:
            kind = re.sub(r"`[^`]*`|\S+\.py:\d+", "_", verdict.reason)
            quoted = re.search(r"`[^`]*`", verdict.reason)
            groups[f"{verdict.status}: {kind}"].append(f"{name} {quoted[0]}" if quoted else name)
    rows = []
    for kind, names in sorted(groups.items(), key=lambda group: -len(group[1])):
        members = textwrap.fill(", ".join(names), 94, break_long_words=False)
        rows += [f"{len(names):4}  {kind}", textwrap.indent(members, " " * 6)]
    return "\n".join(rows)


def totals(verdicts: dict[str, Verdict]) -> str:
    counts = Counter(verdict.status for verdict in verdicts.values())
    line = f"{len(verdicts)} cases: " + ", ".join(f"{n} {s}" for s, n in counts.most_common())
    if counts["compiled"]:
        share = counts["compiled"] / len(verdicts)
        line += f"\n{share:.1%} are right and compiled"
    return line


def markdown(verdicts: dict[str, Verdict]) -> str:
    counts = defaultdict(Counter)
    for name, verdict in verdicts.items():
        counts[name.partition(".")[0].replace("_", "-")][verdict.status] += 1
    counts["all"] = total = sum(counts.values(), Counter())
    columns = [*STATUSES, *(status for status in total if status not in STATUSES)]
    rows = [["package", "cases", *columns], ["---"] + ["---:"] * (len(columns) + 1)]
    rows += [[name, row.total(), *(row[c] for c in columns)] for name, row in counts.items()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)

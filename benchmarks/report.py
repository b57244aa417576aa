"""The one report: each benchmark owns a table between two comments in docs/benchmarks.md."""

import re
from collections.abc import Iterable
from pathlib import Path

from benchmarks.measure import figure

REPORT = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def write_table(section: str, rows: Iterable[dict]) -> None:
    kept = []
    for row in rows:
        kept.append({name: _cell(value) for name, value in row.items()})
        print(section, kept[-1], flush=True)
    if not kept:
        return
    header = list(dict.fromkeys(name for row in kept for name in row))
    lines = [
        header,
        ["---"] * len(header),
        *([row.get(name, "") for name in header] for row in kept),
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    between = re.compile(f"(<!-- {section} -->\n).*?(<!-- end -->)", re.DOTALL)
    REPORT.write_text(between.sub(lambda found: found[1] + table + found[2], REPORT.read_text()))


def _cell(value: object) -> str:
    return figure(value) if isinstance(value, float) else "" if value is None else str(value)

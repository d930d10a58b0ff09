"""Measurements as Markdown tables, and as a chart."""
import math
import os
import platform
import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from model import SYMD, Measurement, Quantity, Target


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def with_unit(value: float, quantity: Quantity) -> str:
    if quantity in (Quantity.TIME, Quantity.PROCESSOR):
        return f"{rounded(value)} s" if value >= 1 else f"{rounded(value * 1000)} ms"
    return f"{rounded(value)}/s" if quantity is Quantity.RATE else f"{rounded(value / 1e6)} MB"


def verdict(measurement: Measurement, target: Target) -> str:
    figure, limit = measurement.figure(target), target.limit
    if not target.peer:
        text = f"limit {with_unit(limit, measurement.quantity)}"
    elif measurement.quantity is Quantity.TIME and limit < 0.15:
        text = f"{rounded(1 / figure)}× faster than {target.peer} (target {rounded(1 / limit)}×)"
    else:
        text = f"{rounded(figure)}× {target.peer} (limit {rounded(limit)}×)"
    return text if measurement.meets(target) else f"**missed:** {text}"


def unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def table(rows: Sequence[Measurement]) -> str:
    tools = unique(tool for row in rows for tool in row.values)
    lines = [["", "", *tools, "Against the target"], ["---", "---", *["--:"] * len(tools), "---"]]
    for row in rows:
        lines.append([row.subject, row.quantity.value,
                      *(with_unit(row.values[tool], row.quantity) if tool in row.values else ""
                        for tool in tools),
                      "; ".join(verdict(row, target) for target in row.targets)])
    notes = "".join(f"- {row.subject}, {row.note}\n" for row in rows if row.note)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + (notes and "\n" + notes)


def hardware() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (f"Measured on {len(os.sched_getaffinity(0))} cores of "
            f"{model[0] if model else platform.machine()} with {memory / 2**30:.0f} GiB of memory, "
            f"under {platform.freedesktop_os_release()['PRETTY_NAME']}.\n")


def markdown(measurements: Sequence[Measurement]) -> str:
    return hardware() + "".join(
        f"\n### {work}\n\n" + table([row for row in measurements if row.work == work])
        for work in unique(row.work for row in measurements))


class Chart:
    """A bar for each time that has a peer: how many times faster symd is, on a log scale."""
    WIDTH, LEFT, RIGHT, ROW = 760, 190, 190, 20
    LOWEST, HIGHEST = 0.1, 10_000

    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.y = 30

    def x(self, factor: float) -> float:
        share = math.log(factor / self.LOWEST) / math.log(self.HIGHEST / self.LOWEST)
        return round(self.LEFT + min(max(share, 0), 1) * (self.WIDTH - self.LEFT - self.RIGHT), 1)

    def text(self, x: float, y: float, content: str, style: str = "") -> None:
        self.shapes.append(f'<text x="{x}" y="{y}" {style}>{escape(content)}</text>')

    def add_heading(self, heading: str) -> None:
        self.y += self.ROW + 8
        self.text(10, self.y, heading, 'font-weight="bold"')

    def add_bar(self, row: Measurement, peer: str, target: Target) -> None:
        self.y += self.ROW
        factor = 1 / row.figure(target)
        start, end = sorted((self.x(1), self.x(factor)))
        mark = self.x(1 / target.limit)
        colour = "#2b7bba" if row.meets(target) else "#d9822b"
        self.text(self.LEFT - 8, self.y, row.subject, 'text-anchor="end"')
        self.shapes += [f'<rect x="{start}" y="{self.y - 11}" width="{end - start:.1f}" '
                        f'height="14" fill="{colour}"/>',
                        f'<path d="M{mark} {self.y - 13}v18" stroke="black" stroke-width="2"/>']
        self.text(max(end, mark) + 6, self.y,
                  f"{rounded(factor)}×: {with_unit(row.values[SYMD], row.quantity)} "
                  f"against {with_unit(row.values[peer], row.quantity)}")

    def svg(self) -> str:
        height = self.y + 40
        self.text(10, 20, "How many times faster symd is. The black mark is the target.")
        for power in range(-1, 5):
            self.text(self.x(10.0**power), height - 10, f"{10**power:,}×", 'text-anchor="middle"')
        return "\n".join([
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.WIDTH}" height="{height}" '
            'font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>', *self.shapes, "</svg>\n"])


def chart(measurements: Sequence[Measurement]) -> str:
    drawing, heading = Chart(), ""
    for row in measurements:
        target = row.targets[0] if row.targets and row.quantity is Quantity.TIME else None
        if not target or not target.peer or target.limit >= 1:
            continue
        if row.work != heading:
            heading = row.work
            drawing.add_heading(f"{heading}, against {target.peer}")
        drawing.add_bar(row, target.peer, target)
    return drawing.svg()

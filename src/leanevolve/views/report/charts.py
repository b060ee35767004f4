"""The geometry of charts, in percent of their box, so that they fit any screen."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

type Point = Sequence[float]
type Say = Callable[[float], str]


def number(value: float) -> str:
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def dollars(value: float) -> str:
    return f"${value:,.2f}" if round(value, 2) == value and value % 1 else f"${number(value)}"


def share(value: float) -> str:
    return f"{value:.0%}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@dataclass(frozen=True)
class Axis:
    label: str
    top: float
    say: Say = number
    whole: bool = False

    def at(self, value: float) -> float:
        return round(100 * value / (self.top or 1), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        top = self.top or 1
        power = 10 ** math.floor(math.log10(top / 5))
        step = next(power * n for n in (1, 2, 5, 10) if top / (power * n) <= 5.5)
        step = max(step, 1) if self.whole else step
        values: list[float] = [round(n * step, 9) for n in range(int(top / step + 1e-9) + 1)]
        # The most that can be reached is worth a mark of its own, where there is room.
        if self.whole and top % 1 == 0 and top - values[-1] >= step / 2:
            values.append(top)
        return [(self.at(value), self.say(value)) for value in values]


@dataclass(frozen=True)
class Mark:
    """An SVG path. `style` is its CSS classes, and a `label` puts it in the legend."""

    path: str
    style: str
    label: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]


def lines(x: Axis, y: Axis, strokes: Iterable[Sequence[Point]]) -> str:
    """A stroke of one point is a dot. Strokes that would cover each other are drawn once."""
    drawn = (
        "M" + "L".join(f"{x.at(a):g} {100 - y.at(b):g}" for a, b in stroke) + "h0"
        for stroke in strokes
    )
    return "".join(dict.fromkeys(drawn))


def staircase(title: str, x: Axis, y: Axis, series: Mapping[str, Sequence[Point]]) -> Chart:
    """Each series starts at zero and keeps its height until its next point."""
    marks = []
    for n, (label, points) in enumerate(series.items()):
        corners: list[Point] = [(0, 0)]
        for across, up in points:
            if up != corners[-1][1]:
                corners += [(across, corners[-1][1]), (across, up)]
        corners.append((x.top or 1, corners[-1][1]))
        if len(series) == 1:
            marks.append(Mark(lines(x, y, [[*corners, (x.top or 1, 0)]]), "area"))
        style = f"line series-{n % 6}"
        marks.append(Mark(lines(x, y, [corners]), style, label if len(series) > 1 else ""))
    return Chart(title, x, y, marks)

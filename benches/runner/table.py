"""A figure with its target, and how a list of them is printed."""

import operator
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from .programs import Failure, Json

COMPARISONS = {"<=": operator.le, ">=": operator.ge}

Target = tuple[Literal["<=", ">="], float]


@dataclass
class Row:
    what: str
    measured: float
    unit: str
    # For the ratio if there is one, and else for the measured value.
    target: Target | None = None
    # What it is compared with, and that one's figure.
    against: tuple[str, float] | None = None
    # Whether the ratio says how many times less ours is, rather than how many times as much.
    times_less: bool = False

    def ratio(self) -> float | None:
        if not self.against:
            return None
        other = self.against[1]
        return other / self.measured if self.times_less else self.measured / other

    def judged(self) -> float:
        ratio = self.ratio()
        return self.measured if ratio is None else ratio

    def is_met(self) -> bool | None:
        if not self.target:
            return None
        return bool(COMPARISONS[self.target[0]](self.judged(), self.target[1]))

    def json(self) -> Json:
        return {
            "what": self.what,
            "measured": self.measured,
            "unit": self.unit,
            "against": self.against and {"name": self.against[0], "measured": self.against[1]},
            "ratio": self.ratio(),
            "target": self.cells()[4] or None,
            "met": self.is_met(),
        }

    def cells(self) -> list[str]:
        times = "x less" if self.times_less else "x"
        unit = f" {self.unit}".rstrip()
        return [
            self.what,
            rounded(self.measured) + unit,
            f"{self.against[0]}: {rounded(self.against[1])}{unit}" if self.against else "",
            rounded(self.judged()) + times if self.against else "",
            f"{self.target[0]} {self.target[1]:g}{times if self.against else unit}"
            if self.target
            else "",
            {True: "yes", False: "NO", None: ""}[self.is_met()],
        ]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markdown(rows: list[Row]) -> str:
    lines = [["what", "measured", "against", "ratio", "target", "met"], *map(Row.cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
    return "\n".join(f"| {line} |" for line in padded)


def note(text: str) -> None:
    """Progress, which stays out of stdout."""
    print(text, file=sys.stderr, flush=True)


def run_script(main: Callable[[], None]) -> None:
    """However `main` ends, the servers that it started are stopped."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        main()
    except (Failure, OSError) as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)

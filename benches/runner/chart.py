"""The plaza's CPU times as an SVG bar chart."""

from html import escape

from .table import rounded

WIDTH, MARGIN, LINE = 720, 16, 26
NAMES_WIDTH, VALUES_WIDTH = 120, 80


def svg(panels: dict[str, dict[str, float]], highlighted: str) -> str:
    """A panel for each title, with a bar for each name. Each has a linear scale of its own."""
    shapes, y = [], MARGIN
    left = MARGIN + NAMES_WIDTH
    for title, bars in panels.items():
        heading = escape(f"{title.capitalize()}: CPU time of a tick")
        shapes.append(f'<text x="{MARGIN}" y="{y + 14}" font-weight="bold">{heading}</text>')
        y += LINE
        scale = (WIDTH - left - VALUES_WIDTH) / max(bars.values())
        for name, ms in sorted(bars.items(), key=lambda bar: bar[1]):
            length, colour = ms * scale, "#1f6feb" if name == highlighted else "#9aa4af"
            shapes += [
                f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{left}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>',
                f'<text x="{left + length + 6:.1f}" y="{y + 14}">{rounded(ms)} ms</text>',
            ]
            y += LINE
        y += MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"'
        f' viewBox="0 0 {WIDTH} {y}" role="img" font-family="sans-serif" font-size="14">\n'
        "<title>CPU time of a tick on the plaza; shorter is better</title>\n"
        '<rect width="100%" height="100%" fill="#fff"/>'
    )
    return "\n".join([head, *shapes, "</svg>\n"])

"""A survey's progress curves and its map, as SVG. Green marks nothing in them."""

import math
from collections.abc import Sequence
from html import escape

from ..messages import translate
from .records import format_finding, format_plot
from .visits import Visit

PLOT_COLOURS = ("#d97a00", "#2f8fd4", "#c9559a", "#7d6bd0", "#8a8a8a", "#a05a2c")
METRES_PER_DEGREE = 111_195
MAP_SIZE = 320
MARKERS = {
    None: '<circle cx="{x}" cy="{y}" r="3" fill="#8a8a8a"/>',
    False: '<circle cx="{x}" cy="{y}" r="4" fill="none" stroke="#2f8fd4" stroke-width="1.5"/>',
    True: '<path d="M{x} {y}m0-5l5 9h-10z" fill="#d9480f"/>',
}
"""By `affected`, in drawing order."""


def draw_progress_chart(visits: Sequence[Visit], plots: Sequence[str], measure: str) -> str:
    """Return an SVG of `incidence`, with its intervals, or of `severity` by date, a line for
    each of the first six `plots`."""
    series = {
        plot: [v for v in visits if v.plot == plot and getattr(v, measure) is not None]
        for plot in plots[: len(PLOT_COLOURS)]
    }
    shown = [visit for plot_visits in series.values() for visit in plot_visits]
    if not shown:
        return ""
    first, last = min(v.date for v in shown), max(v.date for v in shown)
    peak = max(visit.severity or 0 for visit in shown)
    top = 1.0 if measure == "incidence" else next(n for n in (4, 10, 20, 50, 100) if peak <= n)
    parts = []
    for step in range(3):
        y, percent = 130 - 60 * step, step / 2 * (100 if measure == "incidence" else top)
        parts += [
            f'<path d="M40 {y}H350" stroke="#8885"/>',
            f'<text x="34" y="{y + 4}" text-anchor="end">{percent:.0f}%</text>',
        ]
    parts += [
        f'<text x="40" y="148">{first}</text><text x="350" y="148" text-anchor="end">{last}</text>'
    ]
    for index, ((plot, points), colour) in enumerate(
        zip(series.items(), PLOT_COLOURS, strict=False)
    ):
        coordinates = []
        for visit in points:
            x = 48 + 3 * index + 280 * (visit.date - first).days / max(1, (last - first).days)
            y = 130 - 120 * getattr(visit, measure) / top
            coordinates.append(f"{x:.1f},{y:.1f}")
            parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>')
            if measure == "incidence" and visit.interval:
                low, high = (130 - 120 * bound for bound in visit.interval)
                parts.append(
                    f'<path d="M{x:.1f} {low:.1f}V{high:.1f}" stroke="{colour}" opacity=".5"/>'
                )
        name = "".join(filter(str.isprintable, format_plot(plot)))
        name = escape(name if len(name) < 15 else f"{name[:13]}…")
        parts += [
            f'<polyline points="{" ".join(coordinates)}" fill="none" stroke="{colour}"/>',
            f'<text x="{40 + index % 3 * 106}" y="{168 + index // 3 * 16}" fill="{colour}">'
            f"● {name}</text>",
        ]
    return _format_svg(parts, 190)


def draw_map(points: Sequence[tuple[float, float, bool | None]]) -> str:
    """Return an SVG of (latitude, longitude, affected), north up, with a scale bar in metres."""
    origin_latitude, origin_longitude, _ = points[0]
    east_scale = METRES_PER_DEGREE * math.cos(math.radians(origin_latitude))
    xs = [((point[1] - origin_longitude + 180) % 360 - 180) * east_scale for point in points]
    ys = [(origin_latitude - point[0]) * METRES_PER_DEGREE for point in points]
    extent = max(max(xs) - min(xs), max(ys) - min(ys), 20)
    scale, centre_x, centre_y = MAP_SIZE / extent, (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2
    markers = {
        (point[2], 180 + round((x - centre_x) * scale), 180 + round((y - centre_y) * scale))
        for point, x, y in zip(points, xs, ys, strict=True)
    }
    parts = ['<rect x="1" y="1" width="358" height="358" fill="none" stroke="#8885"/>']
    bar = 10 ** math.floor(math.log10(extent / 2))
    parts += [f'<path d="M2 372h{bar * scale:.1f}" stroke="#7d857f" stroke-width="3"/>']
    parts += [
        f'<text x="{8 + bar * scale:.0f}" y="376">{bar} m</text><text x="335" y="376">↑ N</text>'
    ]
    titles = {
        None: format_finding("undecided"),
        False: format_finding("healthy"),
        True: translate("Affected"),
    }
    for index, (affected, marker) in enumerate(MARKERS.items()):
        parts += [
            marker.format(x=x, y=y) for kind, x, y in sorted(markers, key=str) if kind == affected
        ]
        parts += [marker.format(x=8, y=392 + 16 * index)]
        parts += [f'<text x="20" y="{396 + 16 * index}">{escape(titles[affected])}</text>']
    return _format_svg(parts, 434)


def _format_svg(parts: Sequence[str], height: int) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 360 {height}" '
        f'font-family="sans-serif" font-size="12" fill="#7d857f">{"".join(parts)}</svg>'
    )

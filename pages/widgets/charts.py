"""Charts, in colours that do not depend on telling red from green."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any

import pandas  # noqa: F401 (Plotly uses it if it is loaded, even half loaded by the warm-up thread)
import plotly.graph_objects as go
import streamlit as st
from PIL import Image

from core.io.photos import encode_data_uri

PALETTE = ("#e08a00", "#2f8fd4", "#c9699f", "#1a9e77", "#8a8a8a", "#7a5cd6", "#8c4a1f")
FRACTION_RANGE = (-0.03, 1.03)
LEAF_GREEN = "#3f9d66"
Series = Mapping[str, tuple[Sequence[float], Sequence[float | None]]]


def escape_label(label: str) -> str:
    """Plotly reads tags in labels; a class's name must stay text."""
    return escape(label, quote=False)


def show_figure(
    traces: Sequence[Any],
    key: str,
    height: int,
    zoom: bool = False,
    on_click: Callable[[dict[str, Any]], None] | None = None,
    **layout: Any,
) -> None:
    defaults = {
        "height": height,
        "margin": {"l": 0, "r": 0, "t": 10, "b": 0},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1, "x": 0},
        "dragmode": "zoom" if zoom else False,
    }

    def report_click() -> None:
        for point in st.session_state[key]["selection"]["points"] if on_click else ():
            on_click(point)  # type: ignore[misc]

    st.plotly_chart(
        go.Figure(traces, defaults | layout),
        key=key,
        on_select=report_click if on_click else "ignore",
        selection_mode="points",
        config={"displayModeBar": zoom, "displaylogo": False},
    )


def show_grouped_bars(
    groups: Mapping[str, Mapping[str, float]], key: str, unit: str = ".2f"
) -> None:
    traces = [
        go.Bar(
            name=name,
            x=list(values),
            y=list(values.values()),
            marker_color=colour,
            cliponaxis=False,
            text=[f"{value:z{unit}}" for value in values.values()],
        )
        for (name, values), colour in zip(groups.items(), PALETTE, strict=False)
    ]
    show_figure(traces, key, 280, showlegend=True, yaxis={"tickformat": unit})


def show_lines(
    series: Series,
    key: str,
    x_title: str,
    y_range: tuple[float, float] | None = None,
    font_size: int | None = None,
    **yaxis: Any,
) -> None:
    """font_size: in pixels, for a projector. The chart and its lines grow with it."""
    scale, font = (font_size or 13) / 13, {"size": font_size}
    traces = [
        go.Scatter(
            name=name,
            x=x,
            y=y,
            mode="lines+markers" if len(x) < 30 else "lines",
            line={"color": colour, "width": 2 * scale**1.5},
        )
        for (name, (x, y)), colour in zip(series.items(), PALETTE, strict=False)
    ]
    show_figure(
        traces,
        key,
        round(260 * scale**0.5),
        showlegend=True,
        legend_font=font,
        xaxis={"title": {"text": x_title, "font": font}, "tickfont": font},
        yaxis=yaxis | {"range": y_range, "tickfont": font},
    )


def show_confusion_matrix(
    matrix: Sequence[Sequence[int]],
    labels: Sequence[str],
    key: str,
    on_click: Callable[[int, int], None] | None = None,
) -> None:
    """on_click: gets the row and the column of a cell that has photos."""
    ticks = {
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(escape_label, labels)),
        "showgrid": False,
    }
    size = len(labels)
    filled = [(row, column) for row in range(size) for column in range(size) if matrix[row][column]]
    texts = [[count or "" for count in row] for row in matrix]
    cells = go.Heatmap(
        z=matrix,
        text=texts,
        texttemplate="%{text}",
        colorscale="Blues",
        showscale=False,
        hoverinfo="skip",
    )
    # A heat map's cells cannot be selected, so each has an invisible marker.
    markers = go.Scatter(
        x=[column for _, column in filled],
        y=[row for row, _ in filled],
        mode="markers",
        marker={"size": max(12, 200 // size), "symbol": "square", "color": "rgba(0,0,0,0)"},
        hovertext=[f"{escape_label(labels[r])} as {escape_label(labels[c])}" for r, c in filled],
        hoverinfo="text",
    )
    show_figure(
        [cells, markers],
        key,
        260 + 16 * size,
        on_click=(lambda point: on_click(point["y"], point["x"])) if on_click else None,
        xaxis=ticks | {"title": "Predicted", "range": [-0.5, size - 0.5], "zeroline": False},
        yaxis=ticks | {"title": "True", "range": [size - 0.5, -0.5], "zeroline": False},
        showlegend=False,
    )


def show_zoomable(image: Image.Image, key: str) -> None:
    hidden = {"visible": False}
    trace = go.Image(source=encode_data_uri(image), hoverinfo="skip")
    margin = {"l": 0, "r": 0, "t": 28, "b": 0}  # Room for the zoom buttons.
    show_figure([trace], key, 380, zoom=True, xaxis=hidden, yaxis=hidden, margin=margin)


def draw_orientation_histogram(shares: Sequence[float]) -> str:
    """Bars from 0 to 180 degrees, as SVG. Plotly would take half the time that a control has."""
    width, parts = 360 / len(shares), []
    for index, share in enumerate(shares):
        left, height = index * width, 250 * share / (max(shares) or 1)
        parts += [
            f'<rect x="{left + 1}" y="{270 - height}" width="{width - 2}" height="{height}" '
            f'fill="{LEAF_GREEN}"/>',
            f'<text x="{left + width / 2}" y="{265 - height}">{100 * share:.0f}</text>',
        ]
    parts += [f'<text x="{2 * angle}" y="290">{angle}°</text>' for angle in range(0, 181, 45)]
    return (
        '<svg viewBox="-18 0 396 300" font-family="sans-serif" font-size="13" '
        f'text-anchor="middle" fill="#7d857f">{"".join(parts)}</svg>'
    )

"""One study beside its paper: accuracies, learning curves, α paths and the table."""

from collections.abc import Sequence
from statistics import mean
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from core.experiments.study import Run, Study, load_papers
from core.experiments.tables import (
    SetupSummary,
    build_table,
    describe_study,
    list_conclusions,
    summarise_setups,
)
from core.io.escaping import escape_markdown

from . import charts


def show_study(study: Study, key: str) -> None:
    setups = summarise_setups(study)
    equal = [setup for setup in setups if setup.has_equal_alpha]
    source = load_papers()[study.architecture].source
    st.write(escape_markdown(f"{describe_study(study)} The paper: {source}."))
    st.markdown("\n".join(f"- {escape_markdown(line)}" for line in list_conclusions(study)))
    st.markdown("**Accuracy in per cent, from equal α**")
    _show_accuracies(equal, key)
    st.caption("Each line is the 95% interval that the number of photos leaves.")
    left, right = st.columns(2, gap="medium")
    if learned := [setup for setup in equal if setup.runs[0].history]:
        with left:
            _show_learning_curves(learned, key)
    if fused := [run for run in study.runs if run.alpha and run.final]:
        with right if learned else left:
            _show_alpha_paths(fused, key)
    st.dataframe(build_table(study), key=f"table-{key}")


def _show_accuracies(setups: Sequence[SetupSummary], key: str) -> None:
    titles = [charts.escape_label(setup.title) for setup in setups]
    errors = {
        "array": [setup.interval[1] - setup.accuracy for setup in setups],
        "arrayminus": [setup.accuracy - setup.interval[0] for setup in setups],
    }
    groups: dict[str, tuple[list[Any], Any]] = {
        "Here": ([setup.accuracy for setup in setups], errors),
        "Paper": ([setup.paper.accuracy if setup.paper else None for setup in setups], None),
    }
    traces = [
        go.Bar(
            name=name,
            y=titles,
            x=values,
            orientation="h",
            error_x=error,
            marker_color=colour,
            text=["" if value is None else f"{value:.1f}" for value in values],
            textposition="inside",
            insidetextanchor="start",
        )
        for (name, (values, error)), colour in zip(groups.items(), charts.PALETTE, strict=False)
    ]
    axes: dict[str, Any] = {"xaxis": {"range": [0, 101]}, "yaxis": {"autorange": "reversed"}}
    charts.show_figure(traces, f"accuracy-{key}", 70 + 52 * len(setups), **axes)


def _show_learning_curves(setups: Sequence[SetupSummary], key: str) -> None:
    st.markdown("**Learning curves, means over seeds**")
    fields = {
        "Validation accuracy": ("accuracy", ".0%", charts.FRACTION_RANGE),
        "Training loss": ("loss", ".2f", None),
    }
    for tab, (field, unit, y_range) in zip(st.tabs(list(fields)), fields.values(), strict=True):
        series = {}
        for setup in setups:
            epochs = zip(*(run.history for run in setup.runs if run.history), strict=False)
            values = [mean(getattr(epoch, field) for epoch in seeds) for seeds in epochs]
            series[charts.escape_label(setup.title)] = (list(range(1, len(values) + 1)), values)
        with tab:
            charts.show_lines(series, f"curve-{field}-{key}", "Epoch", y_range, tickformat=unit)


def _show_alpha_paths(runs: Sequence[Run], key: str) -> None:
    st.markdown("**α from each start**")
    combinations = sorted({run.branches for run in runs}, key=lambda names: (-len(names), names))
    colours = dict(zip(sorted({*sum(combinations, ())}), charts.PALETTE, strict=False))
    tabs = st.tabs([escape_markdown(" + ".join(branches)) for branches in combinations])
    for tab, branches in zip(tabs, combinations, strict=True):
        own, traces = [run for run in runs if run.branches == branches], []
        for run in own:
            path = [run.alpha, *([epoch.alpha for epoch in run.history] or [run.final])]
            steps = list(range(len(path))) if run.history else ["Start", "End"]
            for name, values in zip(branches, zip(*filter(None, path), strict=False), strict=False):
                label = charts.escape_label(name)
                style = {"line_color": colours.get(name), "showlegend": run is own[0]}
                traces.append(
                    go.Scatter(
                        x=steps, y=values, name=label, legendgroup=label, mode="lines", **style
                    )
                )
        with tab:
            axes: dict[str, Any] = {
                "xaxis": {"title": "Epoch" * bool(own[0].history)},
                "yaxis": {"range": [0, 1]},
            }
            charts.show_figure(traces, f"alpha-{key}-{'-'.join(branches)}", 260, **axes)

"""Occlusion (Zeiler and Fergus 2014): slide a window over the photo, and see what hiding it costs.

Symptoms repeat across a leaf, so that no one window is missed. Each window is therefore also
shown alone, and the two effects are averaged. They are in log-odds, which do not saturate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...system.threads import map_ordered
from ..explainer import Attribution, Explainer, declare_option
from ..segments import DEFAULT_FILL, FILLS, draw_fill, get_map_size, resize_map
from ..shapley import compute_log_odds
from ..subject import Subject

UNIFORM_FILLS = {name: title for name, title in FILLS.items() if name != "own"}


@dataclass(frozen=True)
class OcclusionOptions:
    windows: int = declare_option(
        5,
        "Windows along a side",
        "How many windows, overlapping by half, span a side.",
        bounds=(2, 23),
        page_maximum=11,
    )
    fill: str = declare_option(
        DEFAULT_FILL,
        "What hides a window",
        f"One of {', '.join(UNIFORM_FILLS)}.",
        list_choices=lambda model, options: UNIFORM_FILLS,
    )


def _run_windows(subject: Subject, options: OcclusionOptions) -> Iterator[np.ndarray]:
    """Yield ever more probabilities, (1 + windows so far, 2, classes): with the window hidden,
    and shown alone. The first window is empty."""
    rgb = subject.photo.to_array(subject.model.config.input_size)
    fill, count = draw_fill(rgb, options.fill), options.windows
    edges = np.linspace(0, len(rgb), count + 2).round().astype(int)
    spans = [slice(start, stop) for start, stop in zip(edges, edges[2:], strict=False)]

    def run_window(window: tuple[slice, ...]) -> list[np.ndarray]:
        hidden, alone = rgb.copy(), fill.copy()
        hidden[window], alone[window] = fill[window], rgb[window]
        return [subject.compute_probabilities(image) for image in (hidden, alone)]

    rows = []
    for row in map_ordered(run_window, [(slice(0),), *product(spans, spans)]):
        rows.append(row)
        if len(rows) > 1 and len(rows) % count == 1:
            yield np.array(rows)


def _build_attribution(
    probabilities: np.ndarray, subject: Subject, options: OcclusionOptions
) -> Attribution:
    log_odds = compute_log_odds(np.log(probabilities.clip(1e-300)), subject.target)
    count, done_count = options.windows, len(log_odds) - 1
    effects = np.zeros(count**2)
    effects[:done_count] = (log_odds[1:] - log_odds[0]) @ [-0.5, 0.5]
    # Each cell gets the mean over the windows that cover it.
    cover = np.eye(count + 1, count) + np.eye(count + 1, count, -1)
    cover /= cover.sum(1, keepdims=True)
    cells = cover @ effects.reshape(count, count) @ cover.T
    values = resize_map(cells, get_map_size(subject.photo))
    note = f"The strongest window is worth {np.abs(effects).max():.2f} in log-odds."
    return Attribution(values, float(np.abs(values).max() or 1), done_count / count**2, note)


OCCLUSION = Explainer(
    name="occlusion",
    title="Occlusion",
    summary="what each part is worth",
    options_type=OcclusionOptions,
    get_defaults=lambda model: OcclusionOptions(),
    compute=_run_windows,
    get_cache_key=lambda subject, options: (options, *subject.list_idle_branches()),
    attribute=_build_attribution,
    is_signed=True,
    is_slow=True,
    library="numpy",
)

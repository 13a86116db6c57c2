"""The model card, generated from the configuration."""

from collections import Counter

from ..data.manifests import load_manifests
from ..io.escaping import escape_markdown_file
from ..networks.registry import ARCHITECTURES
from ..taxonomy.names import format_condition, format_label
from .config import Metrics, ModelConfig


def format_model_card(name: str, config: ModelConfig) -> str:
    """Return the card as Markdown."""
    provenance, calibration = config.provenance, config.calibration
    start = provenance.started_from
    origin = f"the model {escape_markdown_file(start)}" if start else "pretrained backbones"
    recipe = escape_markdown_file(str(config.recipe.get("name", "unknown")))
    threshold = (
        f"a diagnosis needs {calibration.threshold:.0%}."
        if calibration.is_reliable
        else "**no threshold made its answers reliable, so it gives no diagnosis.**"
    )
    calibrated_on = (
        "A run that left whole sources out set the calibration."
        if config.recipe.get("holdout")
        else "Validation photos set the calibration, so they flatter it."
    )
    lines = [
        f"# {escape_markdown_file(name)}",
        "",
        f"{ARCHITECTURES[config.architecture].title} of the branches {', '.join(config.branches)}, "
        f"on {config.input_size} px photos, with {len(config.labels)} classes. Trained from "
        f"{origin} with the recipe {recipe} "
        f"and seed {provenance.seed}, in {provenance.seconds / 60:.1f} minutes on "
        f"{escape_markdown_file(provenance.device)}.",
        "",
        "## Measured on the stored weights",
        "",
        "| Photos | Right | Accuracy (95% interval) | Top 3 | F1 | Calibration error |",
        "|---|---|---|---|---|---|",
        *(_format_metrics(title, metrics) for title, metrics in config.metrics.items()),
        "",
        f"{calibrated_on} Logits are divided by {calibration.temperature:.2f}, and {threshold}",
        *_format_branches(config),
        *_format_classes(config),
    ]
    if config.credits:
        lines += ["", "## Credits", "", *(f"- {escape_markdown_file(c)}" for c in config.credits)]
    return "\n".join(lines) + "\n"


def _get_setting(source: str) -> str:
    manifest = load_manifests().get(source)
    return manifest.setting if manifest else ""


def _format_metrics(title: str, metrics: Metrics) -> str:
    low, high = metrics.interval
    setting = _get_setting(title.partition("/")[0])
    return (
        f"| {escape_markdown_file(title)}{f' ({setting})' if setting else ''} "
        f"| {metrics.correct_count}/{metrics.photo_count} "
        f"| {metrics.accuracy:.1%} ({low:.1%} to {high:.1%}) | {metrics.top3:.1%} "
        f"| {metrics.f1:.1%} | {metrics.calibration_error:.3f} |"
    )


def _format_branches(config: ModelConfig) -> list[str]:
    provenance = config.provenance
    candidates = {
        "Starting α": provenance.starting_alpha,
        "Final α": provenance.final_alpha,
        "Shapley share": provenance.shares,
    }
    columns = {title: values for title, values in candidates.items() if values}
    if not columns:
        return []
    rows = [
        f"| {branch} | {' | '.join(f'{v.get(branch, 0):z.2f}' for v in columns.values())} |"
        for branch in config.branches
    ]
    header = [f"| Branch | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
    return ["", "## Branches", "", *header, *rows]


def _format_classes(config: ModelConfig) -> list[str]:
    lines = [
        "",
        "## Classes",
        "",
        "| Crop | Class | Training photos | Right on independent sources |",
        "|---|---|---|---|",
    ]
    lab_only = []
    for label in config.labels:
        counts: Counter[str] = Counter()
        for source, count in config.photo_counts.get(label.name, {}).items():
            counts[_get_setting(source)] += count
        photos = ", ".join(f"{count} {setting}".strip() for setting, count in counts.items())
        result = config.independent_results.get(label.name)
        independent = "{}/{}".format(*result) if result else "not tested"
        condition = escape_markdown_file(format_condition(label))
        lines.append(
            f"| {escape_markdown_file(label.crop)} | {condition} | {photos} | {independent} |"
        )
        if set(counts) == {"lab"}:
            lab_only.append(escape_markdown_file(format_label(label)))
    lines += ["", "## Limits", "", "It knows only these classes, one leaf at a time."]
    if lab_only:
        lines += ["", f"No field photo trained these {len(lab_only)}: {'; '.join(lab_only)}."]
    return lines

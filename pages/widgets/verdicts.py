"""A verdict, a guide entry and a model's coverage, as the agronomist reads them."""

from collections.abc import Sequence

import streamlit as st

from core.diagnosis.prediction import Prediction
from core.diagnosis.presentation import format_first_action, format_headline, format_notes
from core.diagnosis.result import PhotoResult
from core.io.escaping import escape_markdown, sanitize_filename
from core.messages import format_message, is_translated, translate
from core.models.config import HEALTH_HEAD, Model
from core.server.queues import FAST_QUEUE
from core.taxonomy.catalog import Condition
from core.taxonomy.names import format_condition, format_crop, list_guide_sections

from .downloads import show_file_button
from .lifecycle import import_heavy_modules
from .session import PhotoState
from .visitor import get_visitor

BADGE_STYLES = {
    "healthy": ("green", "check_circle"),
    "diagnosed": ("red", "warning"),
    "uncertain": ("orange", "help"),
    "unsupported": ("gray", "block"),
    "unreadable": ("gray", "broken_image"),
}


def format_badge(result: PhotoResult) -> str:
    """Return the status as Markdown. Only a healthy leaf gets green, and a tick."""
    is_healthy = result.answer and result.answer.is_healthy
    colour, icon = BADGE_STYLES["healthy" if is_healthy else result.status]
    return f":{colour}-badge[:material/{icon}: {format_message(f'status.{result.status}')}]"


def show_verdict(result: PhotoResult, severity_sentence: str = "") -> None:
    """Show the name, the severity, what to do, and then the reasons."""
    st.markdown(format_badge(result))
    if result.status == "unreadable":
        st.markdown(escape_markdown(f"{format_headline(result)}."))
        return
    st.header(escape_markdown(format_headline(result)), anchor=False)
    if severity_sentence:
        st.markdown(f"**{escape_markdown(severity_sentence)}**")
    if action := format_first_action(result):
        show_action(action)
    st.markdown("  \n".join(map(escape_markdown, format_notes(result))))


def show_action(action: str) -> None:
    st.info(f"**{translate('Do now')}:** {escape_markdown(action)}")


def show_report_button(result: PhotoResult, states: Sequence[PhotoState], key: str) -> None:
    owner = get_visitor().name

    def render() -> bytes:
        import_heavy_modules()
        from core.explain.report import ReportedPhoto, render_report

        with FAST_QUEUE.acquire(owner):
            items = [
                ReportedPhoto(
                    s.upload.read(), s.predicted.outcome, s.sensitivity, s.manual_severity
                )
                for s in states
                if s.predicted and isinstance(s.predicted.outcome, Prediction)
            ]
            return render_report(items, result.chosen_crop, result).encode(errors="replace")

    name = f"{sanitize_filename(result.file)[:60]} report.html"
    show_file_button(translate("Report"), render, name, key, icon=":material/print:")


def show_guide_entry(condition: Condition) -> None:
    if is_translated():
        st.caption(translate("The details are in English."))
    if condition.pathogen:
        st.markdown(f"**{translate('Cause')}:** {escape_markdown(condition.pathogen)}")
    for title, lines in list_guide_sections(condition).items():
        st.markdown("\n".join([f"**{title}**", *(f"- {escape_markdown(x)}" for x in lines)]))
    sources = "; ".join(f"[{escape_markdown(s.title)}](<{s.url}>)" for s in condition.sources)
    st.caption(f"{format_message('guide.notice')} {translate('Sources')}: {sources}.")


def show_coverage(model: Model) -> None:
    lines = []
    for crop in model.crops:
        labels = model.get_crop_labels(crop)
        conditions = escape_markdown("; ".join(map(format_condition, labels)))
        is_crop_only = len(labels) == 1 and HEALTH_HEAD not in model.config.heads
        note = f" *({translate('recognised, but never diagnosed')})*" * is_crop_only
        lines.append(f"- **{escape_markdown(format_crop(crop).capitalize())}:** {conditions}{note}")
    with st.expander(translate("What it can recognise ({count})", count=len(model.labels))):
        st.markdown("\n".join(sorted(lines)))

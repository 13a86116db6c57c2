"""A training job: live charts while it runs, and its results when it is done."""

import time
from collections.abc import Sequence

import streamlit as st

from core.diagnosis.presentation import format_probability
from core.evaluation.summary import TrainingSummary
from core.io.escaping import escape_markdown
from core.jobs.job import Job
from core.jobs.records import ACTIVE_STATUSES, JobState
from core.jobs.scheduler import cancel_job, delete_job, list_queue, resume_job
from core.messages import format_count
from core.training.events import Event, select_series

from . import charts
from .job_charts import show_detail_charts, show_main_charts
from .lifecycle import format_error
from .model_trial import show_trial
from .selectors import paginate, show_use_model_button
from .session import bind, get_session
from .visitor import check_model_limit

REFRESH_SECONDS = 1.0
"""Redrawing the charts takes the cores from the job, where the browser runs beside it."""


def open_job(job_id: str) -> None:
    get_session().job_id = job_id


def show_job_list(jobs: Sequence[Job]) -> None:
    if not jobs:
        return
    with st.expander(f"Your jobs ({len(jobs)})"):
        for job in paginate(jobs, 10, "jobs"):
            when = time.strftime("%d %b %H:%M", time.localtime(job.request.created))
            title = f"{escape_markdown(job.request.name)}: {job.read_state().status}, {when}"
            st.button(title, job.id, on_click=open_job, args=(job.id,), type="tertiary")


def show_job(job: Job) -> None:
    state, model = job.read_state(), job.find_model()
    st.subheader(
        f"{escape_markdown(state.model or job.request.name)}: {state.status}", anchor=False
    )
    with st.container(horizontal=True):
        if state.status in ACTIVE_STATUSES:
            st.button("Cancel", on_click=cancel_job, args=(job,))
        elif state.status != "done":
            if st.button("Resume", type="primary"):
                check_model_limit()
                resume_job(job)
                st.rerun()
        elif model:
            show_use_model_button(model)
        st.button("Train another", on_click=open_job, args=("",))
        if state.status not in ACTIVE_STATUSES:
            with st.popover("Delete job", key=f"delete-{job.id}"):
                st.button(
                    "Delete it and its photos; keep the model",
                    f"really-delete-{job.id}",
                    on_click=delete_job,
                    args=(job,),
                )
    if state.cause:
        st.error(format_error(state.cause))
    events = job.read_events()
    for event in events if state.status == "done" else ():
        if event["kind"] == "warning":
            st.warning(escape_markdown(event["message"]))
    reads = [event for event in events if event["kind"] == "data"]
    if reads and (skipped := reads[-1]["skipped"]):
        st.expander(f"{format_count(len(skipped), 'file')} skipped").text("\n".join(skipped[:500]))
    if model and state.summary:
        show_trial(model)
    if state.summary:
        _show_results(state.summary, select_series(events, "step"))
    st.fragment(
        _show_progress, run_every=REFRESH_SECONDS if state.status in ACTIVE_STATUSES else None
    )(job, state)


def _show_progress(job: Job, shown: JobState) -> None:
    if job.read_state().status != shown.status:
        st.rerun()
    events = job.read_events()
    steps, epochs = select_series(events, "step"), select_series(events, "epoch")
    if shown.status == "queued":
        waiting = list_queue(job.request.task.lane)
        ahead = waiting.index(job) if job in waiting else 0
        st.progress(
            0.0, f"Waiting for your turn: number {ahead} in the queue." if ahead else "Starting"
        )
    elif shown.status == "running":
        last = events[-1] if events else {"doing": "Starting"}
        done = steps[-1]["step"] / steps[-1]["steps"] if steps else 0.0
        st.progress(done, last.get("doing") or f"Training: {done:.0%}")
    if steps:
        show_main_charts(steps, epochs)
        if st.toggle("Loss and Shapley shares", **bind(get_session().train, "show_details")):
            show_detail_charts(steps, epochs)


def _show_results(summary: TrainingSummary, steps: list[Event]) -> None:
    metrics = summary.metrics
    st.subheader("How well it does", anchor=False)
    with st.container(horizontal=True):
        for title in ("Accuracy", "Precision", "Recall", "F1"):
            st.metric(title, f"{getattr(metrics, title.lower()):.1%}")
    low, high = metrics.interval
    st.caption(
        f"{metrics.correct_count} of {metrics.photo_count} {summary.split} photos are right: "
        f"{low:.0%} to {high:.0%} on photos like these."
    )
    if summary.mistakes:
        is_complete = len(summary.mistakes) == metrics.photo_count - metrics.correct_count
        st.markdown("**The photos that it got wrong**" if is_complete else "**Its worst mistakes**")
        with st.container(horizontal=True):
            for mistake in summary.mistakes:
                caption = (
                    f"{mistake.name} is {mistake.label}, taken for "
                    f"{mistake.predicted} ({format_probability(mistake.probability)})"
                )
                st.image(mistake.thumbnail, escape_markdown(caption), width=160)
    left, right = st.columns(2)
    with left:
        st.markdown("**Confusion matrix**")
        charts.show_confusion_matrix(summary.confusion, summary.labels, "confusion")
    if steps and steps[0]["alpha"]:
        with right:
            st.markdown("**Starting and final α**")
            charts.show_grouped_bars(
                {"Starting": steps[0]["alpha"], "Final": steps[-1]["alpha"]}, "ends"
            )

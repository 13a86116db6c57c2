"""Page logic, through Streamlit's `AppTest`."""

import shutil
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from core import diagnose
from core.data.dataset import read_dataset
from core.diagnosis.presentation import format_headline, format_probability
from core.jobs.job import list_jobs
from core.jobs.scheduler import cancel_job
from core.surveys.database import list_surveys, open_survey
from core.system.paths import PROJECT_DIRECTORY
from pages.widgets.session import PhotoState, Session, Upload
from tests.support.fixtures import FORMAT_1, FORMAT_2, wait_until
from tests.support.surveys import BLIGHT, HEALTHY, fill_visit


def open_page(name, session=None):
    page = AppTest.from_file(PROJECT_DIRECTORY / "pages" / f"{name}.py", default_timeout=150)
    page.session_state["session"] = session or Session()
    return run_page(page)


def run_page(page):
    page = page.run()
    assert not page.exception
    return page


def upload_files(page, paths, index=0):
    page.file_uploader[index].set_value([(p.name, p.read_bytes(), "image/jpeg") for p in paths])
    return run_page(page)


def find_button(page, label):
    return next(button for button in page.button if button.label == label)


def get_text(page):
    elements = [*page.header, *page.subheader, *page.info, *page.markdown, *page.caption]
    return " ".join(element.value for element in elements).replace("\\", "").replace("\u2060", "")


def test_diagnose_and_explain_share_the_photo_crop_and_probability(list_real_photos):
    path = list_real_photos("plantdoc/test/Potato___Early_blight")[3]
    session = Session()
    page = upload_files(open_page("diagnose", session), [path])
    page.selectbox(key="crop").select("potato")
    run_page(page)
    expected = diagnose(path, "potato")
    assert format_headline(expected) in get_text(page)
    probability = format_probability(expected.top[0].probability)
    assert f"crops gives {probability}." in get_text(open_page("explain", session))
    assert format_headline(expected) in get_text(open_page("diagnose", session))


def test_explain_keeps_its_settings_and_checks_its_maps(leaf_path, tiny, home):
    shutil.copytree(tiny.directory, home / "models" / "tiny")
    session = Session(model_name="tiny", current=PhotoState(Upload("key", "leaf.jpg", leaf_path)))
    page = open_page("explain", session)
    page.number_input(key="lime-samples").set_value(40)
    page.selectbox(key="layercam-branch").select("hog")
    run_page(page).selectbox(key="layercam-stage").select("conv2")
    assert "lime" not in session.cache
    for title in ("Run LIME", "Check the maps against random orders", "Redraw the weights"):
        find_button(run_page(page), title).click()
    assert get_text(run_page(page)).count("the random orders") == 2
    samples = session.cache["lime"][1]
    page = open_page("explain", session)
    assert page.selectbox(key="layercam-stage").value == "conv2"
    assert session.cache["lime"][1] is samples and len(samples.state.is_visible) == 40
    assert "when every layer is redrawn" in get_text(page)
    page.selectbox(key="model_name").select("beans")
    page.selectbox(key="layercam-branch").set_value(None)
    assert run_page(page).selectbox(key="layercam-stage").value == "usual"


def test_views_mark_the_models_own_settings(leaf_path):
    session = Session(model_name="crops", current=PhotoState(Upload("key", "leaf.jpg", leaf_path)))
    page = open_page("views", session)
    assert "has no such branch" in get_text(page) and "As in the model" not in get_text(page)
    run_page(page.selectbox(key="model_name").select("beans"))
    assert "As in the model" in get_text(page)
    page.slider(key="orientations").set_value(12)
    assert "As in the model" not in get_text(run_page(page))


def test_photos_outlive_their_uploader_and_the_newest_comes_first(held_out_set):
    session, paths = (
        Session(),
        sorted(held_out_set.glob("drawn_plain/*")) + sorted(held_out_set.glob("drawn_striped/*")),
    )
    page = upload_files(open_page("diagnose", session), paths[:7])
    run_page(page.selectbox(key="photos-page-of-7").select(6))
    assert page.selectbox(key="photos-page-of-7").options == ["1 to 6 of 7", "7 to 7 of 7"]
    upload_files(page, paths[8:9])
    assert (session.photos[0].upload.name, session.page_starts["photos"]) == (paths[8].name, 0)
    session.source = "camera"
    page = open_page("diagnose", session)
    run_page(find_button(page, "Remove").click())
    assert [state.upload.name for state in session.photos] == [path.name for path in paths[:7]]
    assert session.current is session.photos[0]


def test_a_disease_is_not_green_and_its_severity_can_be_set(list_real_photos):
    path = list_real_photos("plantvillage/test/Potato___Early_blight")[0]
    page = upload_files(open_page("diagnose"), [path])
    before = get_text(page)
    assert ":red-badge" in before and ":green" not in before and "Do now" in before
    assert (
        "___" not in before and "crops" not in before.partition("Guide")[0].partition("Rotate")[0]
    )
    assert get_text(run_page(page.slider[0].set_value(0.9))) != before
    assert "12.5% of the leaf area (set by hand)" in get_text(
        run_page(page.number_input[0].set_value(12.5))
    )


def test_photos_that_disagree_show_each_verdict_and_no_joint_candidates(list_real_photos):
    paths = [list_real_photos(f"beans/test/{name}")[1] for name in ("healthy", "bean_rust")]
    page = upload_files(open_page("diagnose", Session(is_one_plant=True)), paths)
    assert page.header[0].value == "The photos disagree"
    assert all(f"{p.name}: {format_headline(diagnose(p))}" in get_text(page) for p in paths)


def test_a_correction_changes_the_card_the_counts_and_what_train_gets(home):
    session = Session()
    for name in ("first", "second"):
        fill_visit(open_survey(name, create=True), name, blight=2)
        session.survey.name, session.survey.view = name, "photos"
        page = open_page("survey", session)
        run_page(page.selectbox[2].select("Tomato: Healthy"))
        assert "**Tomato: Healthy**" in get_text(page) and "Before your check" in get_text(page)
        run_page(find_button(page, "Confirm").click())
        session.survey.view = "results"
        assert "1 of 2 assessed" in get_text(open_page("survey", session))
        session.survey.view = "export"
        find_button(
            open_page("survey", session), "Send the checked photos to Train (2)"
        ).click().run()
    assert [label for label, _ in session.corrected] == [HEALTHY, BLIGHT] * 2
    run_page(find_button(open_page("survey", session), "Yes, delete it").click())
    assert ([survey.name for survey in list_surveys()[0]], len(session.corrected)) == (["first"], 2)


def test_the_guide_is_searched_and_links_look_alikes(home):
    page = open_page("guide")
    run_page(page.text_input[0].set_value("bean pustules"))
    run_page(page.button(key="bean_rust").click())
    assert "Do now" in get_text(page) and "Confirm by eye" in get_text(page)
    assert (
        run_page(page.button(key="angular_leaf_spot").click()).header[0].value
        == "Bean\\: Angular leaf spot"
    )


def test_the_train_form_queues_a_job_with_the_typed_classes(synthetic_set, home):
    page = open_page("train")
    page.text_input[0].set_value("plain [x](y) é")
    for index, name in enumerate(("plain", "striped")):
        upload_files(page, sorted((synthetic_set / f"drawn_{name}").iterdir()), index)
    run_page(find_button(page, "Add a class").click()).text_input[2].set_value("rust")
    assert "Too few in: rust" in get_text(run_page(page)) and find_button(page, "Train").disabled
    session = page.session_state["session"]
    run_page(page.button(key=f"really-{session.train.classes[2].key}").click())
    page.number_input(key="epochs").set_value(7)
    for source in ("A zip", "My photos"):
        run_page(page.button_group(key="train-source").set_value(source))
    again = open_page("train", session)
    assert (again.text_input[0].value, session.train.epochs) == ("plain [x](y) é", 7)
    find_button(page, "Train").click()
    run_page(page)
    (job,) = list_jobs()
    cancel_job(job)
    labels = read_dataset(job.directory / job.request.task.data).labels
    assert labels == ("Class 2", "plain [x](y) é")
    assert find_button(run_page(page), "Resume")


@pytest.mark.parametrize("fixtures", [FORMAT_1, FORMAT_2])
def test_a_stored_job_shows_its_results_and_offers_its_model(home, fixtures):
    shutil.copytree(fixtures, home, dirs_exist_ok=True)
    job = next(job for job in list_jobs() if job.read_state().status == "done")
    page = open_page("train", Session(job_id=job.id))
    assert find_button(page, "Use this model")
    assert page.metric[0].value == f"{job.read_state().summary.metrics.accuracy:.1%}"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("diagnose", "How to take the photo"),
        ("models", "Measured on the stored"),
        ("projector", "No class set is open"),
    ],
)
def test_pages_without_input(name, expected, home):
    assert expected in get_text(open_page(name))


def test_a_wrong_study_file_gets_a_message_and_hides_nothing():
    session = Session()
    session.research.study_file = b'{"data": 1}'
    page = open_page("experiments", session)
    assert "is not the results" in page.error[0].value and "Fusing" in get_text(page)
    assert not any(table.value.isna().any().any() for table in page.dataframe)


def test_an_evaluation_is_a_job_whose_photos_open_in_explain(held_out_set, tiny, home, tmp_path):
    shutil.copytree(tiny.directory, home / "models" / "tiny")
    session = Session(model_name="tiny")
    archive = Path(shutil.make_archive(tmp_path / "set", "zip", held_out_set))
    session.research.archive = (archive.name, archive.read_bytes())
    find_button(page := open_page("evaluate", session), "Evaluate").click()
    run_page(page)
    (job,) = list_jobs()
    wait_until(lambda: job.read_state().status not in ("queued", "running"))
    session.research.cell, session.model_name = "drawn_plain, right", ""
    assert "of 18 photos" in get_text(run_page(page))
    find_button(page, "Explain").click().run()
    assert session.current.upload.name.startswith("drawn_plain/") and session.model_name == "tiny"


def test_a_lesson_is_one_click_and_checks_its_claims():
    session = Session()
    session.workshop.lesson = "field"
    page = run_page(find_button(open_page("lessons", session), "Run the lesson").click())
    assert "In the lab, at least" in get_text(page) and "Not this time" not in get_text(page)


def test_the_models_page_acts_on_the_model_that_it_shows(tiny, home):
    for name in ("first", "second"):
        shutil.copytree(tiny.directory, home / "models" / name)
    page = run_page(open_page("models").selectbox(key="shown_model").select("second"))
    shutil.copytree(tiny.directory, home / "models" / "added")
    run_page(find_button(run_page(page), "Delete second for good").click())
    assert sorted(path.name for path in (home / "models").iterdir()) == ["added", "first"]


def test_the_host_opens_a_class_set_and_cannot_train_on_empty_classes(home):
    page = open_page("room")
    page.text_area(key="new_classes").set_value("healthy\nrust\nspot")
    run_page(find_button(page, "Open the class set").click())
    run_page(page.button(key="really-spot").click())
    assert "healthy: 0, rust: 0." in get_text(page)
    run_page(find_button(page, "Train for the room").click())
    assert "Too few in" in page.toast[0].value and not list_jobs()
    assert "rust" in open_page("projector").title[0].value

"""The app in Chromium: what `AppTest` cannot show."""

import re
import shutil
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from core import correct_photo, diagnose, list_visits
from core.diagnosis.presentation import format_headline
from core.jobs.job import list_jobs
from core.messages import use_language
from core.models.store import find_model
from core.server.class_set import add_classes, hand_model_to_room
from core.surveys.database import open_survey
from core.surveys.report import render_field_report
from tests.support.browser import (
    launch_chromium,
    navigate_to,
    new_page,
    run_app,
    upload,
    wait_until_idle,
)
from tests.support.fixtures import FORMAT_1, wait_until
from tests.support.surveys import fill_visit

PAGES = (
    "survey",
    "explain",
    "views",
    "train",
    "models",
    "evaluate",
    "experiments",
    "guide",
    "room",
)


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).first.click()
    return Path(started.value.path())


def test_the_app_is_local_diagnoses_and_survives_a_reload(browser, home, leaf_path, tmp_path):
    shutil.copytree(FORMAT_1, home, dirs_exist_ok=True)
    leaf = shutil.copy(leaf_path, tmp_path / "![a](b) **c** :red[d].jpg")
    (tmp_path / "empty.jpg").touch()
    headline, page, hosts = format_headline(diagnose(leaf, model="tiny")), new_page(browser), set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    with run_app() as app:
        connections = psutil.Process(app.process.pid).net_connections()
        assert [c.laddr.ip for c in connections if c.status == "LISTEN"] == ["127.0.0.1"]
        for headers in ({"Host": "other.example"}, {"Origin": "http://other.example"}):
            assert page.request.get(app.url, headers=headers).status == 403
        page.goto(f"{app.url}/train?job={list_jobs()[-1].id}")
        expect(page.get_by_text("Confusion matrix")).to_be_visible()
        page.reload()
        page.get_by_role("button", name="Use this model").click()
        expect(page.get_by_text("What it can recognise (3)")).to_be_visible()
        wait_until_idle(page)
        upload(page, leaf, tmp_path / "empty.jpg")
        expect(page.get_by_role("heading", name=headline)).to_be_visible()
        expect(page.get_by_text("empty.jpg: the file is empty")).to_be_visible()
        wait_until_idle(page)
        page.reload()
        expect(page.get_by_role("heading", name=headline)).to_be_visible()
        assert leaf.name in page.locator("body").inner_text().replace("\u2060", "")
        page.get_by_text("Mark a leaf").click()
        picture = page.locator(".frame.drawing")
        picture.drag_to(
            picture, source_position={"x": 2, "y": 2}, target_position={"x": 50, "y": 50}
        )
        page.get_by_role("button", name="Undo the last mark").click()
        expect(page.get_by_role("button", name="Undo the last mark")).to_have_count(0)
        wait_until_idle(page)
        assert headline in download(page, "Report").read_text("utf-8")
        navigate_to(page, "Views")
        page.get_by_role("tab", name="CDC").click()
        expect(page.get_by_text("CDC, θ = 0.70")).to_have_count(3)
        page.get_by_role("tab", name="Sobel").click()
        expect(page.get_by_text("Direction, as hue")).to_be_visible()
        assert "Traceback" not in app.log.read_text("utf-8")
    assert hosts <= {"127.0.0.1", None}
    assert not [path for path in home.rglob("*.jpg") if "jobs" not in path.parts]


def test_a_survey_on_a_phone_in_french_outlives_its_page(browser, home, held_out_set):
    page, paths = new_page(browser, 390, 844, locale="fr-FR"), sorted(held_out_set.glob("*/*"))[:5]
    with run_app() as app:
        page.goto(app.url)
        page.get_by_role("button", name="Essayer un exemple").click()
        expect(page.get_by_text("Les symptômes couvrent").first).to_be_in_viewport()
        page.get_by_role("link", name="Suivi").click()
        page.get_by_label("Nom du suivi").fill("**Été** <b>")
        page.get_by_role("button", name="Créer").click()
        page.get_by_text("Parcourez la parcelle").wait_for()
        wait_until_idle(page)
        upload(page, *paths)
        page.get_by_role("button", name="Ajouter ces photos (5)").click()
        page.get_by_text("Photos restant à ajouter").wait_for()
        page.goto("about:blank")
        wait_until(lambda: sum(visit.photo_count for visit in list_visits("**été** <b>")) == 5)
        page.goto(f"{app.url}/survey")
        expect(page.get_by_text("À faire cette semaine")).to_be_visible()
        page.get_by_role("radio", name="Exporter").click()
        assert "Rapport de terrain · **Été** &lt;b&gt;" in download(
            page, "Rapport de terrain"
        ).read_text("utf-8")
        assert "Traceback" not in app.log.read_text("utf-8")


def test_the_fullest_field_report_prints_on_one_page(browser, home):
    survey, page = open_survey("W" * 100, create=True), new_page(browser)
    for index in range(16):
        fill_visit(survey, f"{index // 2} {'plot ' * 15}", 7 * (index % 2), 9, blight=2, affected=1)
    for photo_id, label in enumerate(("Orange: canker", "Corn: common rust", "x " * 49), 4):
        correct_photo(survey, photo_id, label)
    with use_language("fr"):
        page.set_content(render_field_report(survey))
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1


def test_a_shared_app_asks_for_the_code_and_isolates_visitors(
    browser, home, tiny, leaf_path, tmp_path
):
    shutil.copytree(tiny.directory, home / "models" / "hosts-own")
    archive = Path(shutil.make_archive(tmp_path / "imported", "zip", tiny.directory))

    def list_own_models(page):
        page.goto(f"{app.url}/models")
        expect(page.get_by_text("Measured on the stored weights")).to_be_visible()
        wait_until_idle(page)
        page.get_by_role("combobox", name="Model").click()
        expect(page.get_by_role("option", name="crops")).to_be_visible()
        return page.get_by_role("option").all_inner_texts()[2:]

    with run_app(share=True) as app:
        (code, host_code), (first, second, host) = (
            app.codes(),
            (new_page(browser) for _ in range(3)),
        )
        for path in (*PAGES, "", "media/x.jpg", "_stcore/host-config"):
            assert first.request.get(f"{app.url}/{path}").status == 401
        first.goto(f"{app.url}/models")
        socket = f"new WebSocket('ws{app.url[4:]}/_stcore/stream')"
        assert not first.evaluate(
            f"new Promise(end => Object.assign({socket}, "
            f"{{onopen: () => end(true), onclose: () => end(false)}}))"
        )
        for typed, text in (("WRONG", "not the code"), (f" {code.lower()}", "Compare runs")):
            first.get_by_label("Access code").fill(typed)
            first.get_by_role("button", name="Join").click()
            expect(first.get_by_text(text)).to_be_visible()
        first.get_by_role("button", name="Download").click()
        assert zipfile.is_zipfile(download(first, "Save: Download"))
        first.get_by_role("tab", name="Import").click()
        upload(first, archive)
        first.get_by_role("button", name="Import", exact=True).click()
        wait_until(lambda: list(home.glob("visitors/*/jobs/[!.]*")))
        first.reload()
        expect(first.get_by_text("Imported as imported")).to_be_visible()
        second.goto(f"{app.url}/?code={code}")
        host.goto(f"{app.url}/?code={host_code}")
        assert list(map(list_own_models, (first, second, host))) == [
            ["imported"],
            [],
            ["hosts-own"],
        ]
        fill_visit(open_survey("The host's survey", create=True), blight=1)
        second.goto(f"{app.url}/survey")
        expect(second.get_by_text("Name it to begin")).to_be_visible()
        second.goto(f"{app.url}/guide")
        second.get_by_role("button", name="Apple scab").click()
        expect(second.get_by_text("Confirm by eye")).to_be_visible()
        assert second.get_by_role("button", name=re.compile("compar")).count() == 0
        add_classes(["healthy", "rust"])
        hand_model_to_room(find_model("hosts-own"))
        first.goto(f"{app.url}/room")
        first.get_by_role("radio", name="rust").click()
        expect(first.get_by_text("Add to rust")).to_be_visible()
        upload(first, leaf_path)
        expect(first.get_by_text("Your photos (1)")).to_be_visible()
        second.goto(f"{app.url}/room")
        expect(second.get_by_text("healthy: 0, rust: 1")).to_be_visible()
        assert second.get_by_role("button", name="Remove").count() == 0
        assert list_own_models(second)[0].startswith("Room")
        second.goto(f"{app.url}/projector")
        expect(second.get_by_text("is the host's")).to_be_visible()
        second.goto(f"{app.url}/train")
        expect(second.get_by_text("Practice leaves")).to_be_visible()
        assert second.get_by_text("Data folder").count() == 0
        second.context.clear_cookies(name="leaflens_code")  # As when a restart changes the code.
        expect(second.get_by_label("Access code")).to_be_visible()
        assert "Traceback" not in app.log.read_text("utf-8")

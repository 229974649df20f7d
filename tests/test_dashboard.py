"""The operator's figures, and their page and that of the routes in Chromium."""

import csv
import re
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from counting import ZONE, Clock, exact, midnight_before, museum, noised, visit
from playwright.sync_api import expect
from serving import Server

from voicenet_edge.kiosk.overview import overview
from voicenet_edge.samples import MAN


@pytest.fixture(scope="module")
def server(net, tmp_path_factory):
    """Restarted without noise, after a simulated month with it."""
    file = tmp_path_factory.mktemp("month") / "counts"
    with noised(net, clock := midnight_before(31), file) as counts:
        museum(counts, clock, 31, np.random.default_rng(0))
    options = ("--counts", file, "--timezone", ZONE, "--epsilon", "inf")
    with Server("--no-microphone", *options) as running:
        yield running


def test_noise_alone_draws_almost_nothing(net):
    counts = noised(net, clock := Clock("2027-01-04"))
    clock.run(hours=24 * 70)
    week = overview(counts, 7)
    days = [overview(counts, 1, date(2027, 1, 4) + timedelta(n)).chosen for n in range(0, 70, 2)]
    values = [bar.total.value for bar in week.history] + [x for row in week.busy for x in row]
    values += [figure.value for day in days for figure in day.feedback.values()]
    values += [day.women for day in days]
    assert sum(value is not None for value in values) <= 0.02 * len(values)  # 0.2% is expected


def test_weeks_are_compared_only_where_they_can_be(net):
    counts = exact(net, clock := Clock("2027-03-15"))
    for day in range(17):
        for gender in ["female"] * (1 + day // 7 * 2) + ["male"]:
            counts.add(visit(gender))
        clock.run(hours=24)
    week = overview(counts, 7)
    assert (week.first, week.chosen.hours, week.chosen.is_part) == ("2027-03-22", 167, False)
    assert {name: change.value for name, change in week.changes.items()} == {
        "total": 14,
        "women": 0.25,
    }
    assert week.chosen.ages["senior"].value == pytest.approx(0.15, abs=0.11)
    running = overview(counts, 7, date(2027, 4, 1))
    assert (running.chosen.is_part, "total" in running.changes) == (True, False)
    names = [bar.name for bar in overview(counts, 1, date(2027, 3, 28)).bars]
    assert [name[:5] for name in names[:3]] == ["00:00", "01:00", "03:00"]


def test_the_csv_and_the_json_give_the_same_periods(server):
    stats = server.get("/v1/stats").json()
    assert [stats[name] for name in ("unit", "epsilon", "count_deviation")] == ["visit", None, 0]
    rows = list(csv.DictReader(server.get("/v1/stats.csv").text.splitlines()))
    assert [(int(row["gender_female"]), row["epsilon"]) for row in rows[:31]] == [
        (day["gender"]["female"], "1.0") for day in stats["days"][:31]
    ]
    assert len(rows) == len(stats["days"]) + len(stats["hours"])
    assert re.fullmatch(r".*T00:00:00\+0[12]:00", rows[0]["start"])
    for query in ("stats.csv?span=year", "overview?date=0001-01-01", "overview?date=Monday"):
        assert server.get(f"/v1/{query}").status_code == 422


def test_the_page_answers_for_a_week_and_a_day_on_a_phone_in_another_zone(server, browser):
    week = server.get("/v1/overview").json()
    with browser.new_context(
        viewport={"width": 360, "height": 740}, timezone_id="Pacific/Honolulu"
    ) as context:
        page = context.new_page()
        page.goto(f"{server.url}/operator")
        expect(page.locator("#total")).to_contain_text(f"{week['chosen']['total']['value']:,} ± 20")
        expect(page.locator("#women")).to_contain_text("the week before")
        expect(page.locator("#ages")).to_contain_text("Senior (60+)")
        expect(page.locator("#method")).to_contain_text("ε = 1")
        expect(page.locator("#period")).to_have_text(re.compile("^Mon.* to Sun"))
        expect(page.locator(".js-plotly-plot")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.locator("#bars .point").nth(5).click(force=True)
        expect(page.locator("#period")).to_contain_text("Saturday")
        expect(page.locator("#bars table")).to_contain_text(re.compile(r"12:00.15:00\d+ visits"))
        page.get_by_role("button", name="Later").click()
        expect(page.locator("#period")).to_contain_text("Sunday")
        with page.expect_download() as saved:
            page.get_by_role("link", name="days").click()
        assert saved.value.suggested_filename == "voicenet-days.csv"


def test_old_hours_show_as_utterances_and_a_pause_shows_during_an_opt_out(
    page, microphone, hiss, tmp_path
):
    file = shutil.copy(Path(__file__).parent / "stored" / "counts-1.sqlite", tmp_path)
    microphone.play(hiss)
    with Server("--counts", file, "--timezone", ZONE, "--epsilon", "inf") as server:
        page.goto(f"{server.url}/operator")
        expect(page.locator("#warnings")).to_have_text("No warnings.")
        page.get_by_label("Date").fill("2027-01-15")
        expect(page.locator("#total h2")).to_have_text("Utterances")
        expect(page.locator("#caveat")).to_contain_text("A part week")
        server.post("/v1/opt-out")
        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#state")).to_have_text("Paused. A visitor has opted out")
        server.post("/v1/opt-in")
        page.get_by_role("button", name="Resume").click()
        microphone.unplug()
        expect(page.locator("#warnings")).to_contain_text("check its cable")


def test_the_page_of_routes_formats_cuts_stops_and_reports_a_failure(server, page):
    def tried(path):
        page.get_by_role("button", name=f"Try {path}", exact=True).click()
        return page.locator("section", has=page.get_by_label(f"Try {path}", exact=True)).locator(
            "pre"
        )

    page.goto(f"{server.url}/docs")
    page.locator("input[type=file]").set_input_files(MAN)
    expect(tried("/v1/classify")).to_contain_text('"label": "male"')
    expect(stats := tried("/v1/stats")).to_contain_text(re.compile(r"and 7\d\d more"))
    assert len(stats.text_content()) < 6100
    expect(stream := tried("/v1/events")).to_contain_text("retry:")
    page.get_by_role("button", name="Stop /v1/events").click()
    expect(stream).to_contain_text("Stopped.")
    page.route("**/v1/stats", lambda route: route.abort())
    expect(tried("/v1/stats")).to_have_text(re.compile("^The request failed"))

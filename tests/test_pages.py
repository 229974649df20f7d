"""The pages in Chromium, with sound played through the virtual microphone."""

import re
import signal
from pathlib import Path

import numpy as np
import pytest
import soundfile
from media import RATE
from playwright.sync_api import expect
from serving import Server, static_site
from virtual_microphone import wait_until

from voicenet_edge.samples import MAN, WOMAN
from voicenet_models import DEFAULT_BUNDLE, FIRST_BUNDLE


@pytest.fixture
def says(microphone, woman, man, tmp_path):
    def play(who):
        path = tmp_path / f"{who}.wav"
        # With a pause after it, or the next speaker could join the same utterance.
        speech = {"woman": woman, "man": man}[who][: 2 * RATE]
        soundfile.write(path, np.pad(speech, (0, RATE)), RATE)
        microphone.play(path).wait()

    return play


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def headline(page):
    return expect(page.get_by_role("heading", level=1))


def answer(page, head):
    return expect(page.locator(f"#{head} .answer"))


def visit(page, server):
    page.goto(server.url)
    headline(page).to_have_text("Listening")


def is_out(server):
    return server.get("/healthz").json()["opted_out"]


def test_a_visit_by_keyboard_then_an_unplugged_microphone(page, microphone, hiss):
    microphone.play(hiss)
    with Server("--model", DEFAULT_BUNDLE) as server:
        visit(page, server)
        expect(page.get_by_role("progressbar", name="Sound level")).to_be_visible()
        playing = microphone.play(WOMAN)
        expect(page.locator("#detail")).to_contain_text("A first guess")
        playing.wait()
        expect(page.locator("#spoken")).to_contain_text("Gender, Female")
        expect(page.locator("#detail")).to_have_text("This voice sounds like")
        answer(page, "age").to_have_text(re.compile(r"\d+ to \d+"))

        for key in ("Tab", "Tab", "Enter", "ArrowDown", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        answer(page, "gender").to_have_text("Male")
        expect(page.locator("#gender .confidence")).to_have_text("As you told us")

        button(page, "Stop listening to me").press("Enter")
        headline(page).to_have_text("Not listening")
        button(page, "Listen again").press("Enter")
        headline(page).to_have_text("Listening")
        answer(page, "gender").to_be_hidden()

        microphone.unplug()
        expect(page.locator("#detail")).to_contain_text("microphone is lost")
        headline(page).to_have_text("Not listening")
        assert server.get("/healthz").status_code == 503
        microphone.plug_in()
        headline(page).to_have_text("Listening")
        microphone.play(MAN)
        answer(page, "gender").to_have_text("Male")
    headline(page).to_have_text("No connection")


FONT_SIZES = """() => [...document.querySelectorAll("main *")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((c) => c.data?.trim()))
    .map((node) => [parseFloat(getComputedStyle(node).fontSize), node.id])"""
CUT_OFF = """() => [...document.querySelectorAll("html, #stage, button")]
    .filter((n) => n.scrollHeight > n.clientHeight + 1 || n.scrollWidth > n.clientWidth + 1
        || n.getBoundingClientRect().bottom > innerHeight + 1).map((n) => n.id || n.tagName)"""


@pytest.mark.parametrize(("width", "height", "least"), [(800, 480, 19), (1080, 1920, 40)])
def test_nothing_moves_or_is_cut_off_and_a_double_tap_stays_stopped(
    page, says, width, height, least
):
    page.set_viewport_size({"width": width, "height": height})
    stop, places = button(page, "Stop listening to me"), []

    def look():
        sizes = sorted(page.evaluate(FONT_SIZES))
        assert (sizes[0][0] >= least, sizes[-1][1], page.evaluate(CUT_OFF)) == (
            True,
            "headline",
            [],
        )
        places.append(stop.bounding_box())

    with Server() as server:
        visit(page, server)
        look()
        says("woman")
        answer(page, "gender").to_have_text("Female")
        look()
        button(page, "That is not right").click()
        look()
        page.mouse.click(x := places[0]["x"] + 50, y := places[0]["y"] + 20)
        headline(page).to_have_text("Not listening")
        page.mouse.click(x, y)
        page.wait_for_timeout(300)
        look()
        assert (is_out(server), places) == (True, places[:1] * 4)


def test_an_open_page_restores_its_opt_out_and_follows_a_change_of_mode(page, says):
    with Server("--counts-only") as server:
        visit(page, server)
        expect(page.locator("#detail")).to_contain_text("No estimate is shown")
        button(page, "Stop listening to me").click()
        headline(page).to_have_text("Not listening")
        server.kill()
    headline(page).to_have_text("No connection")
    with Server("--port", server.port) as server:
        headline(page).to_have_text("Not listening")
        assert is_out(server)
        button(page, "Listen again").click()
        headline(page).to_have_text("Listening")
        says("man")
        answer(page, "gender").to_have_text("Male")
        expect(page.locator("#detail")).not_to_contain_text("No estimate")
    with Server("--port", server.port, "--counts-only") as server:
        expect(page.locator("#detail")).to_contain_text("No estimate is shown")
        answer(page, "gender").to_be_hidden()
        assert not is_out(server)


def test_a_press_that_fails_says_so_and_many_tabs_do_not_block_it(browser, microphone):
    with Server() as server, browser.new_context() as context:
        for page in (context.new_page() for _ in range(7)):
            visit(page, server)
        server.process.send_signal(signal.SIGSTOP)
        try:
            button(page, "Stop listening to me").click()
            expect(page.get_by_role("alert")).to_contain_text("may still be listening")
            headline(page).to_have_text("No connection")
        finally:
            server.process.send_signal(signal.SIGCONT)
        headline(page).to_have_text("Not listening")
        expect(page.locator("#outcome")).to_be_hidden()
        button(page, "Listen again").click()
        headline(context.pages[0]).to_have_text("Listening")
        page.wait_for_timeout(1200)
        assert not is_out(server)  # no other tab puts it back


def test_a_correction_holds_for_the_visit_and_the_form_does_not_outlast_it(page, says, tmp_path):
    (tmp_path / "site.toml").write_text(
        "priors.age = {child = 1, young = 0, adult = 0, senior = 0}"
    )
    with Server("--site", tmp_path / "site.toml", "--model", FIRST_BUNDLE) as server:
        visit(page, server)
        says("woman")
        expect(page.locator("#gender .confidence")).to_have_text("For a child's voice")
        button(page, "That is not right").click()
        page.get_by_label("Adult").check()
        with page.expect_request("**/v1/corrections*") as sent:
            button(page, "Correct it").click()
        assert sent.value.post_data_json == {"age": "adult"}
        says("woman")
        expect(page.locator("#spoken")).to_contain_text(
            "Age, Adult (30\N{EN DASH}59), As you told us"
        )
        answer(page, "gender").to_have_text("Female")

        button(page, "That is not right").click()
        page.get_by_label("Senior").check()
        says("man")
        expect(page.locator("#correction")).to_be_hidden()
        answer(page, "age").to_contain_text("Child")


def test_an_untouched_form_closes_and_a_late_correction_says_that_it_changed_nothing(page, says):
    with Server() as server:
        visit(page, server)
        says("man")
        button(page, "That is not right").click()
        page.get_by_label("Female").check()
        page.route(
            "**/v1/corrections*", lambda route: route.continue_(url=route.request.url + "99")
        )
        button(page, "Correct it").click()
        expect(page.get_by_role("alert")).to_contain_text("nothing was changed")
        button(page, "That is not right").click()
        expect(page.get_by_label("Female")).not_to_be_checked()
        expect(page.locator("#correction")).to_be_hidden(timeout=25_000)


def test_a_noise_gate_is_listening_and_a_threshold_shows_as_not_sure(
    page, microphone, says, tmp_path
):
    (tmp_path / "site.toml").write_text("thresholds.gender = 1.0")
    with Server("--site", tmp_path / "site.toml", "--model", FIRST_BUNDLE) as server:
        page.goto(server.url)
        wait_until(lambda: server.get("/healthz").json()["state"] == "muted")
        page.wait_for_timeout(300)
        headline(page).to_have_text("Listening")
        expect(page.locator("#detail")).to_have_text("Say a sentence to try it.")
        microphone.play(MAN)
        answer(page, "gender").to_have_text("Not sure")


def test_the_example_page_adapts_from_another_origin(page, says):
    examples = Path(__file__).parents[1] / "examples"
    story, state = expect(page.get_by_role("status")), expect(page.locator("#state"))
    with static_site(examples) as port:
        origin = f"http://127.0.0.1:{port}"
        with Server("--allow-origin", origin, "--model", FIRST_BUNDLE) as server:
            page.goto(f"{origin}/adaptive_page.html?server={server.url}")
            state.to_have_text("Listening.")
            says("man")
            story.to_contain_text("baleen")
            button(page, "Change the wording").click()
            story.to_contain_text("buses")
            page.wait_for_timeout(800)
            says("woman")
            story.to_contain_text("baleen")
            button(page, "Stop listening to me").click()
            state.to_have_text("Not listening.")
            button(page, "Listen again").click()
            state.to_have_text("Listening.")
        button(page, "Stop listening to me").click()
        expect(page.get_by_role("alert")).to_contain_text("did not work")

"""The pages in Chromium, with sound played through the virtual microphone."""

import functools
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import soundfile
from media import RATE
from playwright.sync_api import expect
from serving import Server, chromium

from voicenet_edge.kiosk import Counts
from voicenet_edge.samples import MAN, WOMAN

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(needs):
    needs("chromium")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    opened, faults, urls = browser.new_page(), [], []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    opened.on("request", lambda request: urls.append(request.url))
    yield opened
    opened.close()
    assert not faults
    assert all(url.startswith("http://127.0.0.1:") for url in urls)


def test_a_visit_by_keyboard_then_an_unplugged_microphone(page, microphone, hiss):
    microphone.play(hiss)
    headline, gender = page.locator("#headline"), page.locator("#gender .answer")
    with Server() as server:
        page.goto(server.url)
        expect(page.get_by_role("heading", level=1)).to_contain_text("keeps no audio")
        expect(headline).to_have_text("No one speaking")
        expect(page.get_by_role("progressbar", name="Sound level")).to_be_visible()
        playing = microphone.play(WOMAN)
        expect(gender).to_have_text("Female")
        expect(page.locator("#gender .confidence")).to_contain_text("% confident")
        playing.wait()
        expect(page.locator("#spoken")).to_contain_text("Gender, Female")

        for key in ("Tab", "Tab", "Enter", "ArrowDown", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(gender).to_have_text("Male")
        expect(page.locator("#gender .confidence")).to_have_text("As you told us")

        page.get_by_role("button", name="Stop listening to me").press("Enter")
        expect(headline).to_have_text("Not listening")
        expect(gender).to_be_hidden()
        page.get_by_role("button", name="Listen again").press("Enter")
        expect(headline).to_have_text("No one speaking")

        microphone.unplug()
        expect(headline).to_have_text("Microphone lost")
        assert server.get("/healthz").status_code == 503
        microphone.plug_in()
        microphone.play(hiss)
        expect(headline).to_have_text("No one speaking")
        microphone.play(MAN)
        expect(gender).to_have_text("Male")
        assert server.get("/healthz").status_code == 200
    expect(headline).to_have_text("Out of service")


def test_a_sites_threshold_shows_as_not_sure(page, microphone, tmp_path):
    (tmp_path / "site.toml").write_text("thresholds.gender = 1.0")
    with Server("--site", tmp_path / "site.toml") as server:
        page.goto(server.url)
        microphone.play(MAN)
        expect(page.locator("#gender .answer")).to_have_text("Not sure")


def test_the_operators_charts_and_the_openapi_page(page, net, woman, tmp_path):
    with net.stream(RATE) as stream:
        event = (stream.feed(woman) + stream.flush())[-1]
    file = tmp_path / "counts.sqlite"
    with Counts(net.bundle, file, clock=lambda: time.time() - 7200) as counts:
        for _ in range(60):
            counts.add(event)
    with Server("--no-microphone", "--counts", file) as server:
        noised = sum(hour["gender"]["female"] for hour in server.get("/v1/stats").json()["hours"])
        page.goto(f"{server.url}/operator")
        expect(page.get_by_role("img", name=f"Female: {noised} ±")).to_be_visible()
        expect(page.get_by_role("img", name="Corrected age")).to_be_visible()
        page.goto(f"{server.url}/docs")
        page.locator("input[type=file]").set_input_files(MAN)
        page.get_by_role("button", name="Try /v1/classify").click()
        expect(page.get_by_role("log").first).to_contain_text('"label":"male"')


def test_the_example_page_adapts_from_another_origin(page, microphone, man, tmp_path):
    examples = Path(__file__).parents[1] / "examples"
    handler = functools.partial(SimpleHTTPRequestHandler, directory=examples)
    soundfile.write(tmp_path / "hello.wav", man[: 2 * RATE], RATE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{shop.server_port}"
        with Server("--allow-origin", origin) as server:
            page.goto(f"{origin}/adaptive_page.html?server={server.url}")
            page.wait_for_selector("body[data-connected]")
            microphone.play(tmp_path / "hello.wav")
            expect(page.get_by_role("status")).to_contain_text("baleen")
            with page.expect_response("**/v1/opt-out") as answer:
                page.get_by_role("button", name="Stop listening to me").click()
            assert answer.value.json()["state"] == "opted_out"
        shop.shutdown()

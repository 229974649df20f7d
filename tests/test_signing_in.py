import pytest
from playwright.sync_api import expect
from serving import Server, static_site

from voicenet_edge import UsageError
from voicenet_edge.server import access
from voicenet_edge.server.access import Access

TOKEN, SCREEN = "the+operator's token/1=", "a-token-for-the-screen"
TOKENS = {"VOICENET_TOKEN": TOKEN, "VOICENET_SCREEN_TOKEN": SCREEN}


def bearing(token):
    return {"headers": {"Authorization": f"Bearer {token}"}}


@pytest.fixture(scope="module")
def server():
    with Server("--no-microphone", **TOKENS) as running:
        yield running
    assert running.log.count("\n") == 1, running.log


def test_a_token_is_needed_on_every_route(server):
    for path in ("/", "/?token=wrong", "/v1/events", "/v1/stats.csv", "/healthz?token=wrong"):
        assert server.get(path).status_code == 401
    assert server.get("/healthz", **bearing(TOKEN)).is_success
    assert server.get("/healthz", params={"token": TOKEN}).is_success


def test_the_screens_token_reads_no_figure_and_undoes_no_pause(server):
    for path in ("/operator", "/v1/stats", "/v1/stats.csv", "/v1/overview", "/metrics"):
        assert server.get(path, **bearing(SCREEN)).status_code == 403
    server.post("/v1/pause", **bearing(TOKEN))
    answers = [
        server.post(f"/v1/{to}", **bearing(SCREEN)) for to in ("resume", "opt-out", "opt-in")
    ]
    assert [answer.status_code for answer in answers] == [403, 200, 200]
    assert answers[-1].json()["paused"]
    with pytest.raises(UsageError, match="different one"):
        Access(screen_token=SCREEN)


def test_a_session_is_for_one_address_one_token_and_a_month(monkeypatch):
    terms = Access(token=TOKEN, screen_token=SCREEN)
    operator, screen = (terms.session(role, "kiosk:1") for role in terms.tokens)
    assert terms.role_of_session(operator, "kiosk:1") == "operator"
    assert not terms.role_of_session(operator, "kiosk:2")
    assert not Access(token=TOKEN + "!").role_of_session(operator, "kiosk:1")
    monkeypatch.setattr(access, "_OPERATOR_SECONDS", 0)
    assert [terms.role_of_session(s, "kiosk:1") for s in (operator, screen)] == [None, "screen"]


def test_a_link_from_another_site_signs_in_and_leaves_no_token_behind(server, page, tmp_path):
    (tmp_path / "index.html").write_text(f'<a href="{server.url}/operator?token={TOKEN}">Open</a>')
    with static_site(tmp_path) as port:
        for _ in range(2):
            page.goto(f"http://localhost:{port}/")
            page.get_by_role("link").click()
            expect(page.locator("#state")).to_contain_text("No microphone")
            assert page.url == f"{server.url}/operator"
    (cookie,) = page.context.cookies()
    assert "operator" not in cookie["value"]


def test_the_form_signs_in_and_out_and_a_refusal_is_a_page(server, page):
    page.goto(f"{server.url}/operator?token=wrong")
    assert "wrong" not in page.url
    for token, cause in ((SCREEN, "not this server's"), (TOKEN, "operator's token")):
        expect(page.get_by_role("alert")).to_contain_text(cause)
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    answer = server.get("/", headers={"Accept": "text/html", "Origin": "<b>"})
    assert (answer.status_code, "&lt;b&gt;" in answer.text) == (403, True)


def test_open_pages_outlive_a_restart_and_say_when_their_session_has_ended(page, browser):
    with browser.new_context() as context:
        screen = context.new_page()
        with Server("--no-microphone", **TOKENS) as server:
            page.goto(f"{server.url}/operator?token={TOKEN}")
            screen.goto(f"{server.url}/?token={SCREEN}")
            expect(screen.locator("#detail")).to_contain_text("No microphone")
        expect(page.locator("#state")).to_contain_text("No connection")
        with Server("--no-microphone", "--port", server.port, **TOKENS):
            expect(page.locator("#state")).to_contain_text("No microphone")
        with Server("--no-microphone", "--port", server.port, VOICENET_TOKEN=TOKEN + "2"):
            expect(screen.locator("#headline")).to_have_text("Signed out")
            page.get_by_role("button", name="Pause").click()
            expect(page.locator("#failure")).to_have_text("Pause did not work: you are signed out.")
            page.get_by_role("link", name="Sign in again").click()
            expect(page.get_by_label("Token")).to_be_visible()

"""Visits, live audio over a WebSocket, and pauses that outlive the server."""

import json
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import RATE, json_lines, silence, voicenet
from serving import Server
from test_privacy import held_arrays
from websockets import ConnectionClosed, InvalidStatus

from voicenet_edge import DataError
from voicenet_edge.kiosk.pauses import Pauses
from voicenet_edge.server.display import Display


def talk(*parts):
    return np.concatenate([silence(part) if np.isscalar(part) else part for part in parts])


def events_of(net, samples, size=1 << 30):
    with net.stream(RATE, visits=True) as stream:
        fed = [
            e for at in range(0, len(samples), size) for e in stream.feed(samples[at : at + size])
        ]
        return fed + stream.flush()


def closed(events):
    return [
        (e.visit, e.gender.label, round(e.start), round(e.end))
        for e in events
        if e.event == "visit"
    ]


@pytest.fixture(scope="module")
def her(woman):
    return woman[5000:][: 2 * RATE]


@pytest.fixture(scope="module")
def him(man):
    return man[5000:][: 2 * RATE]


@pytest.fixture(scope="module")
def queue(her, him):
    return talk(her, 2, her, 3, him, 2, him, 10, him)


def test_a_visit_ends_at_another_voice_or_after_silence(first, queue):
    events = events_of(first, queue)
    assert closed(events) == [(1, "female", 0, 6), (2, "male", 9, 15), (3, "male", 25, 27)]
    assert [e.at - e.end for e in events if e.event == "visit"][1] == pytest.approx(8, abs=0.21)
    finals = [e for e in events if e.event == "final"]
    assert [e.visit for e in finals] == [1, 1, 2, 2, 3]
    assert finals[1].speech_seconds == pytest.approx(2 * finals[0].speech_seconds, abs=0.3)
    assert all(e.gender.label == "male" for e in events if e.start > 8)  # partials too


@given(size=st.integers(500, 40_000))
def test_chunk_size_changes_no_visit(first, queue, size):
    assert events_of(first, queue[: 13 * RATE], size) == events_of(first, queue[: 13 * RATE])


def test_visits_are_off_unless_asked_for(first, her):
    with first.stream(RATE) as stream:
        events = stream.feed(her) + stream.flush()
    assert (events[-1].event, "visit" in events[-1].to_dict()) == ("final", False)
    pcm = (her * 32767).astype("<i2").tobytes()
    done = voicenet("listen", "--stdin", "--rate", RATE, "--visits", "--format=jsonl", stdin=pcm)
    assert [(row["event"], row["visit"]) for row in json_lines(done.stdout)[-2:]] == [
        ("final", 1),
        ("visit", 1),
    ]


def test_a_visit_lasts_two_minutes_at_most_and_a_short_break_does_not_end_it(first, her):
    assert [end - start for _, _, start, end in closed(events_of(first, talk(*[her, 3] * 26)))] == [
        117,
        7,
    ]
    with first.stream(RATE, visits=True) as stream:
        events = stream.feed(her) + stream.skip(5 * RATE) + stream.feed(her)
        assert closed(events + stream.skip(9 * RATE)) == [(1, "female", 0, 9)]
        assert closed(stream.feed(her) + stream.end_visit()) == [(2, "female", 18, 20)]


def test_nothing_is_left_of_a_visit_and_it_leaves_no_mark_on_the_next(first, her, him):
    with first.stream(RATE, visits=True) as stream:
        stream.feed(talk(her, 2))
        space = stream._visits._voice_space
        (sums,) = [a for a in held_arrays(stream._visits) if a is not space and a.any()]
        assert closed(stream.feed(silence(7)))
        assert not sums.any()
    after_her, after_him = (events_of(first, talk(one, 9, him))[-1] for one in (her, him))
    assert after_her == after_him


def test_an_estimate_goes_but_can_be_corrected_a_while_longer(first, her):
    now = [0]
    display = Display(0.85, lambda: now[0])
    for event in events_of(first, her):
        display.add(event)
    now[0] = 30
    assert (display.shown, display.has_estimate) == (None, True)
    display.correct({"age": "senior"})
    assert (display.shown.gender.label, display.shown.age.label) == ("female", "senior")
    now[0] = 91
    assert not display.has_estimate


def test_a_socket_gives_the_librarys_events_and_obeys_an_opt_out(net, her):
    pcm = (np.c_[her, her] * 32767).astype("<i2").tobytes()
    with net.stream(RATE, channels=2, visits=True) as stream:
        wanted = [event.to_dict() for event in stream.feed(pcm) + stream.flush()]
    with (
        Server("--no-microphone") as server,
        server.socket(f"/v1/stream?rate={RATE}&channels=2") as socket,
    ):
        for part in (pcm[:1001], pcm[1001:], "end"):
            socket.send(part)
        assert [json.loads(socket.recv(10)) for _ in wanted] == wanted
        server.post("/v1/opt-out")
        socket.send(pcm)
        with pytest.raises(TimeoutError):
            socket.recv(0.5)
        server.post("/v1/opt-in")
        socket.send(pcm)
        event = json.loads(socket.recv(10))
        assert (event["visit"], 4 <= event["start"] < 5) == (2, True)


def refusal(server, path, **options):
    with pytest.raises(InvalidStatus) as error, server.socket(path, **options):
        pass
    return error.value.response.status_code


def test_a_socket_is_under_the_rules_of_access_and_the_limits():
    token = "a-token-for-this-test-only"
    path, limits = f"/v1/stream?rate=8000&token={token}", ("--max-uploads", 1, "--max-seconds", 5)
    with Server("--no-microphone", *limits, VOICENET_TOKEN=token) as server:
        assert refusal(server, "/v1/stream?rate=8000") == refusal(server, "/v1/view") == 401
        assert refusal(server, path, origin="http://localhost:1") == 403
        assert (
            refusal(server, path.replace("8000", "8"))
            == refusal(server, f"{path}&channels=x")
            == 422
        )
        with server.socket(path) as socket:
            assert refusal(server, path) == 429
            socket.send(bytes(2 * 8000 * 60))
            with pytest.raises(ConnectionClosed, match="ahead of the clock"):
                socket.recv(10)
    with Server("--no-microphone", "--counts-only") as server:
        assert refusal(server, "/v1/stream?rate=8000") == 403


def test_a_pause_and_an_opt_out_outlive_a_kill(tmp_path):
    options = "--no-microphone", "--counts", tmp_path / "counts"
    with Server(*options) as server:
        server.post("/v1/pause"), server.post("/v1/opt-out")
        server.kill()
    with Server(*options) as server:
        health = server.get("/healthz").json()
        assert (health["paused"], health["opted_out"]) == (True, True)
        server.post("/v1/resume"), server.post("/v1/opt-in")
    assert not list(tmp_path.glob("*.pauses"))


def test_a_stored_opt_out_survives_a_clock_that_went_back(tmp_path):
    fields = {"format_version": 1, "paused": False, "opt_out_seconds": 300}
    for until, left in ((time.time() + 1e9, 300), (time.time() + 99.5, 100), (0, 0)):
        (tmp_path / "pauses").write_text(json.dumps({**fields, "opt_out_until": until}))
        assert Pauses(tmp_path / "pauses").opt_out_seconds == left
    (tmp_path / "pauses").write_text("my notes")
    with pytest.raises(DataError, match="not a file of pauses"):
        Pauses(tmp_path / "pauses")

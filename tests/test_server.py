import asyncio
import json
import math
import re
import signal
import socket
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import jsonschema
import numpy as np
import psutil
import pytest
from media import silence, voicenet, written
from prometheus_client.parser import text_string_to_metric_families
from serving import Server
from virtual_microphone import wait_until

from voicenet_edge.kiosk import Counts
from voicenet_edge.samples import MAN, WOMAN
from voicenet_edge.server.broadcast import Broadcast

SHOP = "http://localhost:3000"


@pytest.fixture(scope="module")
def server():
    limits = ("--max-upload-mb", 3, "--max-seconds", 100, "--max-uploads", 2)
    listed = ("--allow-origin", f"{SHOP}/", "--allow-host", "Kiosk.test")
    with Server("--no-microphone", *limits, *listed) as running:
        yield running
    assert running.log.count("\n") == 1, running.log


def gauges(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def final(events):
    return next(event for event in events if event.get("event") == "final")


def test_an_upload_gets_the_librarys_result(server, net):
    content = WOMAN.read_bytes()
    wanted = net.classify(content).to_dict()
    assert server.post("/v1/classify", content=content).json() == wanted
    assert server.post("/v1/classify", content=iter([content[:99], content[99:]])).json() == wanted


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"content": b""}, 422, "empty"),
        ({"content": b"a shopping list"}, 422, "the audio: "),
        ({"content": bytes(3_000_001)}, 413, "3 MB"),
        ({"content": [bytes(2_000_000)] * 2}, 413, "3 MB"),
        ({"content": written(silence(101), kind="FLAC")}, 413, "100 s"),
        ({"files": {"file": b"RIFF"}}, 415, "--data-binary"),
    ],
)
def test_a_bad_upload_is_told_why(server, request_, status, cause):
    answer = server.post("/v1/classify", **request_)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True)


def test_a_declared_size_is_refused_before_the_body_is_sent(server):
    with server.raw("POST /v1/classify", "Content-Length: 9000000000") as connection:
        assert b" 413 " in connection.recv(1000)


def test_uploads_past_the_limit_are_refused_until_one_ends(server):
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(server.raw("POST /v1/classify", "Content-Length: 100"))
        wait_until(lambda: gauges(server)["voicenet_uploads",] == 2)
        assert server.post("/v1/classify", content=b"x").status_code == 429
    wait_until(lambda: server.post("/v1/classify", content=MAN.read_bytes()).status_code == 200)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": "KIOSK.test"}, 200),
        ({"Host": "other.test"}, 400),
        ({"Host": "localhost.other.test"}, 400),
        ({"Host": "localhost:8765", "Origin": "http://localhost:8765"}, 200),
        ({"Origin": SHOP}, 200),
        ({"Origin": "http://localhost:3001"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_listed_hosts_and_origins_are_served(server, headers, status):
    answer = server.post("/v1/resume", headers=headers)
    assert answer.status_code == status
    assert answer.headers.get("access-control-allow-origin") == (
        SHOP if headers.get("Origin") == SHOP else None
    )


def test_it_binds_to_loopback_and_needs_a_token_to_bind_elsewhere(server):
    bound = [c for c in psutil.Process(server.process.pid).net_connections() if not c.raddr]
    assert [c.laddr.ip for c in bound] == ["127.0.0.1"]
    for options, cause in (
        (("--host", "0.0.0.0"), "needs a token"),
        (("--port", server.port), "cannot serve"),
        (("--allow-origin", "*"), "not an origin"),
    ):
        done = voicenet("serve", "--no-microphone", *options)
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_burst_of_clients_cannot_pass_the_limit(server):
    with ExitStack() as stack:
        server.process.send_signal(signal.SIGSTOP)  # so that it finds them all waiting at once
        try:
            clients = [stack.enter_context(server.raw("GET /v1/events")) for _ in range(120)]
        finally:
            server.process.send_signal(signal.SIGCONT)
        with ThreadPoolExecutor(16) as pool:
            more = pool.map(lambda _: server.raw("GET /v1/events"), range(180))
            clients += map(stack.enter_context, more)
        assert Counter(client.recv(12)[9:] for client in clients) == {b"200": 200, b"429": 100}
    wait_until(lambda: not gauges(server)["voicenet_clients",])


def test_idle_connections_close_and_busy_ones_do_not(server):
    with (
        socket.create_connection(("127.0.0.1", server.port), timeout=30) as silent,
        server.raw("GET /healthz") as trickling,
        server.raw("GET /v1/events") as stream,
        server.socket("/v1/view", max_queue=None) as view,
    ):
        trickling.recv(1000)
        trickling.sendall(b"GET /hea")
        for connection in (silent, trickling):
            with suppress(ConnectionResetError):
                while connection.recv(1000):
                    pass
        assert view.ping().wait(10)
        stream.setblocking(False)
        with pytest.raises(BlockingIOError):
            while stream.recv(1000):
                pass


def test_an_upload_is_dropped_when_its_client_or_the_server_goes():
    """All of it would take minutes."""
    content = written(np.zeros((80_000, 8)), 192_000, kind="FLAC") * 2000

    def send():
        connection = server.raw("POST /v1/classify", f"Content-Length: {len(content)}")
        connection.sendall(content)
        wait_until(lambda: gauges(server)["voicenet_uploads",])
        time.sleep(0.3)
        return connection

    with ExitStack() as stack, Server("--no-microphone", "--max-seconds", 1e5) as server:
        send().close()
        wait_until(lambda: not gauges(server)["voicenet_uploads",])
        stack.enter_context(send())


def test_the_openapi_document_describes_what_each_route_answers(server):
    document = server.get("/openapi.json").json()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            if path in ("/v1/events", "/metrics", "/v1/stats.csv", "/v1/opt-out", "/v1/pause"):
                assert server.client.request("PUT", path).status_code == 405  # so it is there
                continue
            answer = server.client.request(
                method, path, content=MAN.read_bytes()[:: 1 if "class" in path else 999]
            )
            (content,) = operation["responses"][str(answer.status_code)]["content"].values()
            schema = {**content["schema"], "components": document["components"]}
            jsonschema.validate(answer.json(), schema)
            described = document["components"]["schemas"][schema["$ref"].split("/")[-1]]
            assert answer.json().keys() <= described["properties"].keys()
    assert len(document["paths"]) == 14


@pytest.mark.parametrize("body", ["", "[]", "{}", '{"age": "old"}', '{"name": null}', '"male"'])
def test_a_correction_must_name_the_models_labels(server, body):
    assert server.post("/v1/corrections", content=body).status_code == 422


def test_a_large_upload_never_reaches_the_disk(needs, woman, tmp_path):
    needs("strace")
    trace = [
        "strace",
        "-D",
        "-f",
        "-qq",
        "-o",
        tmp_path / "calls",
        "-e",
        "trace=openat,creat,connect",
    ]
    with Server("--no-microphone", prefix=trace, PYTHONDONTWRITEBYTECODE="1") as server:
        content = written(woman, 192_000, subtype="DOUBLE")
        assert len(content) > 5e6
        assert server.post("/v1/classify", content=content).json()["status"] == "ok"
    calls = (tmp_path / "calls").read_text()
    assert "encoder.onnx" in calls
    assert not re.findall(r".*(?:O_WRONLY|O_RDWR|O_TMPFILE|creat\(|connect\().*", calls)


def test_events_reach_every_client_past_stalled_ones_and_no_total_moves(microphone):
    with Server() as server, ExitStack() as stack:
        stack.enter_context(server.raw("GET /v1/events?status=1"))
        stack.enter_context(server.raw("POST /v1/classify", "Content-Length: 100"))
        clients = [stack.enter_context(server.events()) for _ in range(5)]
        before = gauges(server)
        microphone.play(WOMAN)
        heard = [final(events) for events in clients]
        assert heard[0]["gender"]["label"] == "female"
        assert heard == heard[:1] * 5
        moved = {key[0] for key, value in gauges(server).items() if before.get(key) != value}
        assert moved <= {"voicenet_state", "voicenet_last_hour", "voicenet_last_day"}
    assert "female" not in server.log


def test_a_client_that_reads_nothing_is_dropped_alone():
    async def main():
        broadcast = Broadcast()
        stalled, reading = (broadcast.response(None).body_iterator for _ in range(2))
        await anext(stalled), await anext(reading)
        for number in range(300):
            broadcast.send({"number": number})
            assert json.loads((await anext(reading))[5:]) == {"number": number}
        assert len(broadcast) == 1

    asyncio.run(main())


def test_counts_only_lets_no_result_out(net, microphone, tmp_path):
    counts = tmp_path / "counts.sqlite"
    with Server("--counts-only", "--counts", counts, "--epsilon", "inf") as server:
        assert server.post("/v1/classify", content=MAN.read_bytes()).status_code == 403
        with server.events("?status=1") as messages:
            microphone.play(WOMAN).wait()
            server.post("/v1/pause")
            for message in messages:
                assert (message.get("event"), message["level_db"]) == (None, -120)
                if message["state"] == "paused":
                    break
    # Without noise, and an hour later, so that it does not matter whether the hour turned.
    with Counts(net.bundle, counts, epsilon=math.inf, clock=lambda: time.time() + 3600) as later:
        heard = sum((Counter(hour.gender) for hour in later.published()), Counter())
    assert heard == {"female": 1}


def test_the_systemd_unit_verifies_and_its_watchdog_is_fed(needs, tmp_path):
    needs("systemd-analyze")
    unit = (Path(__file__).parents[1] / "examples/voicenet.service").read_text()
    program, *arguments = re.search(r"^ExecStart=(.*)", unit, re.M)[1].split()
    (tmp_path / "voicenet.service").write_text(unit.replace(program, "/bin/true"))
    done = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "voicenet.service"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    options = [word.replace("${STATE_DIRECTORY}", str(tmp_path)) for word in arguments[1:]]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := str(tmp_path / "notify"))
        manager.settimeout(20)
        with Server("--no-microphone", *options, NOTIFY_SOCKET=address):
            assert [manager.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]

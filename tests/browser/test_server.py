"""The job API of `offbeat serve`, without a browser."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from browser import offbeat_serve, wait_until
from command import BINARY, ROOT


def client(server):
    def call(method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", urlsplit(server["url"]).port, timeout=120)
        headers = {"Authorization": f"Bearer {server['token']}", **headers}
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, body, {name: value for name, value in headers.items() if value})
        answer = connection.getresponse()
        assert answer.getheader("Access-Control-Allow-Origin") is None
        contents = answer.read()
        return answer.status, json.loads(contents) if answer.getheader(
            "Content-Type"
        ) == "application/json" else contents

    return call


@pytest.fixture
def api(server):
    return client(server)


def until(api, job, *states):
    for _ in range(2400):
        status = api("GET", f"/api/jobs/{job['id']}")[1]
        if status["state"] in states:
            return status
        time.sleep(0.05)
    pytest.fail(f"the job is still {status['state']}")


def test_every_route_refuses_a_wrong_token_host_or_origin(api, server):
    port, token = urlsplit(server["url"]).port, server["token"]
    routes = [
        ("GET", "/api"),
        ("GET", "/api/jobs"),
        ("POST", "/api/jobs"),
        ("GET", "/api/jobs/1"),
        ("DELETE", "/api/jobs/1"),
        ("POST", "/api/jobs/1/resume"),
        ("POST", "/api/jobs/1/end-trials"),
        ("POST", "/api/check"),
        ("GET", "/api/jobs/1/files/job.toml"),
        ("PUT", "/api/uploads/a/b.json"),
    ]
    for route in routes:
        for wrong in [None, "Bearer ", f"Bearer {token[:-1]}", f"Bearer {token}0", token]:
            assert api(*route, Authorization=wrong)[0] == 401
    for route in [*routes, ("GET", "/")]:
        for host in [f"other.test:{port}", f"127.0.0.1.other.test:{port}", "127.0.0.1", "localhost:1"]:
            assert api(*route, Host=host)[0] == 403
        for origin in ["http://other.test", "null", "http://127.0.0.1:1", f"https://127.0.0.1:{port}"]:
            assert api(*route, Origin=origin)[0] == 403
    assert os.listdir(server["folder"]) == []
    assert api("GET", "/api", Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200
    assert token.encode() not in api("GET", "/", Authorization=None)[1]


def test_it_listens_on_one_loopback_address_and_a_taken_port_is_explained(server):
    port = urlsplit(server["url"]).port
    if Path("/proc/net/tcp").exists():
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        assert [row[1] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"] == [
            f"0100007F:{port:04X}"
        ]
    ran = subprocess.run([BINARY, "serve", "--port", str(port)], capture_output=True, text=True, check=False)
    assert ran.returncode == 2 and "give another --port" in ran.stderr


def test_nothing_outside_its_folder_is_read_or_revealed(api, server, cartpole, tmp_path):
    served, outside = Path(server["folder"]), tmp_path / "served-not"
    outside.mkdir()
    shutil.copy(cartpole, outside / "secret.json")
    shutil.copy(cartpole, served / "own.json")
    (served / "logs").mkdir()
    (served / "logs/inner.json").symlink_to(outside / "secret.json")
    (served / "link").symlink_to(outside)
    patterns = [
        f"{outside}/s*",
        f"{outside}/absent",
        "../served-not",
        "link",
        "link/*",
        "link/absent",
        "logs",
        "*/s*",
    ]
    for pattern in patterns:
        for data in [{"train": pattern}, {"train": "own.json", "eval": pattern}]:
            status, answer = api("POST", "/api/jobs", {"data": data})
            assert status == 400 and "the only folder that the server reads" in answer["error"], pattern
            assert "secret" not in answer["error"]
    os.mkfifo(served / "pipe.json")
    assert "pipe or a device" in api("POST", "/api/jobs", {"data": {"train": "pipe.json"}})[1]["error"]

    status, job = api(
        "POST",
        "/api/jobs",
        {"steps": 1, "data": {"train": str(served / "own.json")}, "evaluation": {"enabled": False}},
    )
    assert status == 201 and until(api, job, "done", "failed")["result"]["steps"] == 1
    for path in [f"/api/jobs/{job['id']}/files/..%2F..%2Fown.json", "/own.json", "/../own.json"]:
        assert api("GET", path)[0] == 404


def test_a_link_that_is_made_while_the_job_waits_is_refused_too(api, server, cartpole):
    served = Path(server["folder"])
    for name in ["first.json", "second.json"]:
        shutil.copy(cartpole, served / name)
    first = api("POST", "/api/jobs", {"steps": 10**9, "data": {"train": "first.json"}})[1]
    second = api("POST", "/api/jobs", {"data": {"train": "second.json"}})[1]
    assert (second["state"], second["ahead"]) == ("queued", 1)
    (served / "second.json").unlink()
    (served / "second.json").symlink_to(cartpole)
    assert api("DELETE", f"/api/jobs/{first['id']}")[1]["state"] == "cancelled"
    assert "the only folder that the server reads" in until(api, second, "done", "failed")["error"]
    assert [job["state"] for job in api("GET", "/api/jobs")[1]["jobs"]] == ["cancelled", "failed"]


def test_an_upload_is_whole_or_absent_and_stays_in_its_folder(api, server):
    served = Path(server["folder"])
    assert api("PUT", "/api/uploads/a/logs/b.json", b"12345") == (
        201,
        {"path": "runs/uploads/a/logs/b.json", "bytes": 5},
    )
    assert "already exists" in api("PUT", "/api/uploads/a/logs/b.json", b"other")[1]["error"]
    for name in ["a/../../c", "a/..%2F..%2Fc", "../c", "a//c", "a/%2Fc", "a/./c", "a/c%00", "a%2F..%2F../c"]:
        assert api("PUT", f"/api/uploads/{name}", b"1")[0] == 400, name
    with socket.create_connection(("127.0.0.1", urlsplit(server["url"]).port)) as cut:
        head = f"Host: {urlsplit(server['url']).netloc}\r\nAuthorization: Bearer {server['token']}"
        cut.sendall(
            f"PUT /api/uploads/a/cut.json HTTP/1.1\r\n{head}\r\nContent-Length: 99\r\n\r\n123".encode()
        )
        cut.shutdown(socket.SHUT_WR)
        while cut.recv(999):
            pass
    api("GET", "/api")
    assert [file.read_bytes() for file in served.parent.rglob("*") if file.is_file()] == [b"12345"]


def test_its_stated_limits_hold(api, server, cartpole):
    limits = api("GET", "/api")[1]["limits"]
    assert limits == server["limits"]
    status, answer = api("PUT", "/api/uploads/a/b.json", **{"Content-Length": str(limits["file_bytes"] + 1)})
    assert status == 413 and "100 GB" in answer["error"]
    assert api("POST", "/api/jobs", b" " * (limits["job_bytes"] + 1))[0] == 413

    shutil.copy(cartpole, Path(server["folder"]) / "log.json")
    endless = 'steps = 1_000_000_000\n[data]\ntrain = "log.json"'
    until(api, api("POST", "/api/jobs", endless)[1], "running")
    statuses = [api("POST", "/api/jobs", endless)[0] for _ in range(limits["waiting_jobs"] + 1)]
    assert statuses == [201] * limits["waiting_jobs"] + [429]


def test_a_job_whose_process_dies_fails_alone(api, server, cartpole):
    shutil.copy(cartpole, Path(server["folder"]) / "log.json")
    job = {"algo": "bc", "data": {"train": "log.json"}, "evaluation": {"enabled": False}}
    first, second = (api("POST", "/api/jobs", job | {"steps": steps})[1] for steps in [10**9, 1])
    while not until(api, first, "running")["metrics"]:
        time.sleep(0.05)
    listed = subprocess.run(["pgrep", "-P", str(server["pid"])], capture_output=True, text=True, check=True)
    os.kill(int(listed.stdout), signal.SIGKILL)
    assert "ended early" in until(api, first, "done", "failed")["error"]
    assert until(api, second, "done", "failed")["state"] == "done"


def test_it_runs_no_python_and_no_online_job(api, server, cartpole):
    served = Path(server["folder"])
    shutil.copy(cartpole, served / "log.json")
    (served / "own.py").write_text("open('ran', 'w')")
    for more in [
        {"env": {"id": "python:own.py:Own"}},
        {"env": {"id": "gym:own:Own-v0"}},
        {"hooks": "own.py:Own"},
        {"algo": "dqn", "env": {"id": "cartpole"}, "hooks": "own.py:Own"},
    ]:
        for route in ["/api/jobs", "/api/check"]:
            assert api("POST", route, {"data": {"train": "log.json"}, **more})[0] == 400
    assert not (served / "ran").exists()


def test_a_bad_job_is_refused_by_its_key(api):
    for job, said in [("stpes = 1", "Did you mean `steps`?"), ("steps = 1", "data.train"), ("", "empty")]:
        status, answer = api("POST", "/api/jobs", job)
        assert status == 400 and said in answer["error"]
    assert api("GET", "/api/jobs/1")[0] == 404
    assert "after" in api("GET", "/api/jobs/1?since=3")[1]["error"]


def test_its_own_runs_and_uploads_are_no_part_of_its_folder_as_a_log(api, server, cartpole):
    shutil.copy(cartpole, Path(server["folder"]) / "log.json")
    api("PUT", "/api/uploads/a/other.json", b"no log")
    for _ in range(2):
        job = api(
            "POST", "/api/jobs", {"steps": 1, "data": {"train": "."}, "evaluation": {"enabled": False}}
        )[1]
        assert until(api, job, "done", "failed")["state"] == "done"


def test_a_resumed_job_gives_the_policy_of_one_that_never_stopped(api, server, cartpole):
    shutil.copy(cartpole, Path(server["folder"]) / "log.json")
    job = {"algo": "bc", "steps": 20_000, "data": {"train": "log.json"}, "evaluation": {"enabled": False}}
    jobs = [api("POST", "/api/jobs", job)[1] for _ in range(2)]
    wait_until(lambda: api("GET", f"/api/jobs/{jobs[0]['id']}")[1]["metrics"])
    api("DELETE", f"/api/jobs/{jobs[0]['id']}")
    api("POST", f"/api/jobs/{jobs[0]['id']}/resume")
    assert [until(api, own, "done", "failed")["result"]["run"] for own in jobs] == ["runs/bc-1", "runs/bc-2"]
    first, second = (api("GET", f"/api/jobs/{own['id']}/files/policy.safetensors")[1] for own in jobs)
    assert first == second
    assert api("POST", f"/api/jobs/{jobs[0]['id']}/end-trials")[0] == 409


def test_stored_jobs_of_version_1_open_and_others_are_left_alone(tmp_path):
    stored = shutil.copytree(ROOT / "tests/fixtures/v1/server-jobs", tmp_path / "runs/jobs")
    (stored / "later.json").write_text('{"version": 2}')
    (stored / "cut.json").write_text("{")
    with offbeat_serve(tmp_path) as server:
        [job] = client(server)("GET", "/api/jobs")[1]["jobs"]
    assert (job["state"], job["logs"], len(os.listdir(stored))) == ("interrupted", ["log.json"], 3)

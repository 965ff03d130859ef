"""Hands a study's trials to a Ray cluster, which schedules and retries them. Requests and replies are JSON."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from offbeat_bridge import node
from offbeat_bridge.wire import Refusal, Wire

#: Files go through Ray's store in pieces of this many bytes.
PIECE = 32 << 20
#: How often Ray begins a trial again when its node or process dies.
RETRIES = 3
START = "Start a cluster with `ray start --head`, and give the address that it prints."


def require_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        if place.port is None:
            raise ValueError("write HOST:PORT, or auto")
        socket.create_connection((place.hostname, place.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise Refusal(f"no Ray cluster answers there ({error}). {START}") from None


def store(path: str) -> list[Any]:
    with open(path, "rb") as file:
        return [ray.put(piece) for piece in iter(lambda: file.read(PIECE), b"")]


def save(folder: Path, files: dict[tuple[str, ...], bytes]) -> None:
    for parts, content in files.items():
        path = folder.joinpath(*parts)
        if not path.resolve().is_relative_to(folder.resolve()):
            raise Refusal(f"a node sent the file {path}, which is not its trial's. Check the cluster.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise Refusal(
                f"{path} cannot be written ({error}). Check the free space, and resume the study."
            ) from None


class Cluster:
    def __init__(self, wire: Wire, spec: dict[str, Any]) -> None:
        self.wire, self.spec, self.study = wire, spec, secrets.token_hex(8)
        self.needs = {name: spec[key] for name, key in [("CPU", "cpus"), ("GPU", "gpus")] if spec[key] > 0}
        #: Each task, with its trial's number and folder.
        self.running: dict[Any, tuple[int, str]] = {}
        self.setup: Any = None
        self.task: Any = None
        self.is_waiting = False

    def open(self) -> None:
        if not self.needs:
            raise Refusal("a trial would reserve nothing. Give --ray-cpus or --ray-gpus above 0.")
        if self.spec["address"] != "auto":
            require_reachable(self.spec["address"])
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(self.spec["address"], log_to_driver=False, logging_level="ERROR")
        except ray.exceptions.RayError as error:
            raise Refusal(f"the cluster refuses this machine: {error} Give it the cluster's token.") from None
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise Refusal(f"Ray cannot connect: {error} {START}") from None
        if self.room() == 0 and not self.spec["waits"]:
            raise Refusal(
                f"no node has {self.needs} for a trial. Lower --ray-cpus or --ray-gpus. If the cluster grows on "
                "demand, give the trials to run at once as --threads."
            )
        ray.cloudpickle.register_pickle_by_value(node)
        options = {"num_cpus": self.spec["cpus"], "num_gpus": self.spec["gpus"], "max_retries": RETRIES}
        self.task = ray.remote(**options, retry_exceptions=[ChildProcessError])(node.run_trial)

    def room(self) -> int:
        offers = [one["Resources"] for one in ray.nodes() if one["Alive"]]
        return sum(
            int(min(offer.get(name, 0) / need for name, need in self.needs.items()) + 1e-6)
            for offer in offers
        )

    def when(self) -> str:
        return ""

    def serve(self, request: bytes) -> None:
        asked, ended, notes = json.loads(request), [], []
        if "files" in asked:
            files = {name: store(path) for name, path in asked["files"].items()}
            self.setup = ray.put({"study": self.study, "program": asked["program"], "files": files})
        for trial, folder, trial_request in asked.get("start", []):
            self.running[self.task.remote(self.setup, trial_request)] = (trial, folder)
        for task in ray.wait(list(self.running), timeout=0.25)[0] if self.running else []:
            trial, folder = self.running.pop(task)
            try:
                found = ray.get(task)
            except ray.exceptions.RayError as error:
                ended.append((trial, None, f"Ray gave it up: {getattr(error, 'cause', None) or error}"))
                continue
            if found["problem"]:
                # Such a node fails at once, and so would be given most of the trials.
                raise Refusal(f"{found['problem']} Then resume the study.")
            save(Path(folder), found["files"])
            ended.append((trial, found["answer"], ""))
            notes += [f"the study's files have reached {found['node']}."] if found["fetched"] else []
        room, was_waiting = self.room(), self.is_waiting
        self.is_waiting = room == 0
        if self.is_waiting and not was_waiting:
            notes.append("no node can take a trial now. The study waits for one.")
        self.wire.send_json({"room": room, "ended": ended, "notes": notes})

    def close(self) -> None:
        if not ray.is_initialized():
            return
        # A cluster that is gone has nothing left to clear.
        with contextlib.suppress(Exception):
            for task in self.running:
                ray.cancel(task, force=True)
            tidy = ray.remote(num_cpus=0)(node.tidy)
            nodes = [one["NodeID"] for one in ray.nodes() if one["Alive"] and self.setup is not None]
            places = [NodeAffinitySchedulingStrategy(one, soft=False) for one in nodes]
            tasks = [tidy.options(scheduling_strategy=place).remote(self.study) for place in places]
            ray.wait(tasks, num_returns=len(tasks), timeout=15)
        ray.shutdown()

"""What runs on a node of a Ray cluster. It is sent there by value, so it imports nothing of the bridge."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ray


def home(study: str) -> Path:
    node: str = ray.get_runtime_context().get_node_id()
    return Path(tempfile.gettempdir()) / f"offbeat-{study}-{node[:12]}"


def fetch(folder: Path, files: dict[str, list[Any]]) -> bool:
    """Puts the study's files on this node, unless another trial has. Says whether this one did."""
    import fcntl

    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user. Remove it.")
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / "whole").exists():
            return False
        for name, pieces in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                file.writelines(ray.get(piece) for piece in pieces)
            (folder / name).chmod(0o700)
        (folder / "whole").touch()
        return True


def wgpu_device(reserved: list[Any]) -> dict[str, str]:
    """Ray names a trial's GPU in CUDA_VISIBLE_DEVICES, which wgpu does not read."""
    is_numbered = reserved and str(reserved[0]).isdigit()
    return {"CUBECL_WGPU_DEFAULT_DEVICE": f"DiscreteGpu({reserved[0]})"} if is_numbered else {}


def run_trial(setup: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """Gives the trial's answer and its files, or the problem that kept it from answering."""
    folder = home(setup["study"])
    found: dict[str, Any] = {
        "fetched": fetch(folder, setup["files"]),
        "files": {},
        "answer": None,
        "problem": "",
    }
    found["node"] = f"{ray.util.get_node_ip_address()} ({folder.name[-12:]})"
    own = {"OFFBEAT_PYTHON": sys.executable, "OFFBEAT_CACHE": str(folder / "cache")}
    variables = own | dict(os.environ) | wgpu_device(ray.get_gpu_ids())
    with tempfile.TemporaryDirectory(dir=folder) as out, tempfile.TemporaryFile(dir=folder) as said:
        try:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": said}
            program = [setup["program"]] if setup["program"] else [sys.executable, "-m", "offbeat"]
            process = subprocess.Popen([*program, "trial"], cwd=folder, env=variables, **pipes)
        except OSError as error:
            remedy = "Give all nodes the system of the machine that tunes, or put a build for each at the same path and add --shared-paths."
            return found | {"problem": f"Offbeat cannot start on {found['node']}: {error}. {remedy}"}
        with process:
            assert process.stdin is not None and process.stdout is not None
            # Its input stays open, so that it ends when this worker does.
            process.stdin.write(json.dumps([out, request]).encode() + b"\n")
            process.stdin.flush()
            answer = process.stdout.read()
            process.wait()
        if process.returncode < 0:
            raise ChildProcessError(f"its process on {found['node']} died on signal {-process.returncode}")
        if process.returncode > 0:
            said.seek(0)
            return found | {
                "problem": f"on {found['node']}: {said.read()[-4000:].decode(errors='replace').strip()}"
            }
        files = [file for file in Path(out).rglob("[!.]*") if file.is_file()]
        found["files"] = {file.relative_to(out).parts: file.read_bytes() for file in files}
        return found | {"answer": json.loads(answer)}


def tidy(study: str) -> None:
    shutil.rmtree(home(study), ignore_errors=True)

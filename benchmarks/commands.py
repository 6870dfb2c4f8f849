"""Wall time and peak memory of whole commands, each in a new process, on a small and a large folder.

The libraries must have their bytecode, as after pip install: without it every process takes many seconds more.
"""

import os
import subprocess
import sys
import tempfile
import time

import torch
import typer
from common import save


def timed(label: str, *words: str) -> dict:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(words)}")
    # A child starts with the peak of its parent, so light commands show that.
    return {"command": label, "seconds": time.perf_counter() - began, "gigabytes": usage.ru_maxrss / 2**20}


def main(small: str, large: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["AUGAUDIT_CACHE"] = f"{scratch}/cache"
        rows = []

        def command(label: str, *words: str) -> None:
            rows.append(timed(label, "-m", "augaudit", *words))

        command("--help", "--help")
        for name, data in (("small", small), ("large", large)):
            command(f"run, {name}, first load", "run", "--data", data, "--out", f"{scratch}/{name}")
            command(f"run, {name}, all in the store", "run", "--data", data, "--out", f"{scratch}/{name}")
            command(f"preview, {name}", "preview", "--data", data, "--out", f"{scratch}/{name}")
        command("report", "report", f"{scratch}/large")
        command("export", "export", "byol")
        call = f"import augaudit; augaudit.run(data={large!r}, out='{scratch}/large')"
        rows.append(timed("augaudit.run, large, all in the store", "-c", call))
        for workers in "12":
            options = "--seeds", "4", "--steps", "100", "--threads", "1", "--workers", workers
            command(" ".join(["run", *options]), "run", "--data", large, "--out", f"{scratch}/{workers}", *options)
    print(save("commands", rows, torch.device("cpu")).round(2).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)

import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from helpers import command, make_folder, run_command

from augaudit.cli import main


def call(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["augaudit", *words])
    with pytest.raises(SystemExit) as leaving:
        main()
    return leaving.value.code


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command("run", "--help")[1:]], capture_output=True, text=True
    )
    assert done.returncode == 0 and "--profile" in done.stdout
    assert not {"torch", "numpy", "pandas"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_run_preview_and_report(tiny, monkeypatch, capfd):
    assert call(monkeypatch, "run", "--device", "cpu") == 0
    out, err = capfd.readouterr()
    (report,) = Path("reports").glob("*/report.html")
    assert f"Report: {report}" in out and "Dependence" in out and "built-in generated" in err
    assert call(monkeypatch, "report", str(report.parent)) == 0 and capfd.readouterr().out == out
    assert call(monkeypatch, "preview", "byol", "--out", "p") == 0 and Path("p/preview.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run simcrl", "did you mean 'simclr'"),
        ("run --data nowhere", "no file or folder 'nowhere'"),
        ("run --seeds 0 --size big", "--size: input should be a valid integer"),
        ("run --steps 5 --epochs 1", "not both"),
        ("run --profile fast", "'quick', 'standard' or 'paper'"),
        ("run --device cuda:99", "no such device"),
        ("run --device gpu", "expected cpu, cuda"),
        ("run --labels folder", "only 'none'"),
        ("run --channels 0,1,2,3", "at most 3"),
        ("report .", "not an output folder"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(monkeypatch, capfd, words, message):
    assert call(monkeypatch, *words.split()) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line and not Path("reports").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("how", "workers"), [(signal.SIGINT, 1), (signal.SIGKILL, 2)])
def test_the_same_command_goes_on_after_an_interruption(how, workers):
    make_folder(Path("d"), ["a", "b"], 12, side=8)
    words = ["run", *"--data d --size 8 --steps 16 --seeds 3 --threads 1 --device cpu".split(), "--workers", workers]  # noqa: SIM905
    running = subprocess.Popen(command(*words, "--out", "broken"), stderr=subprocess.PIPE, text=True)
    while not (finished := list(Path("broken").rglob("result-*.json"))):
        assert running.poll() is None
        time.sleep(0.02)
    running.send_signal(how)
    # The pipe closes only when the workers have ended too.
    assert "Traceback" not in running.communicate(timeout=30)[1] and running.returncode != 0
    written = finished[0].stat().st_mtime_ns

    again = run_command(*words, "--out", "broken")
    assert again.returncode == 0 and "already in broken" in again.stderr and finished[0].stat().st_mtime_ns == written
    assert run_command(*words, "--out", "whole", "--workers", 1).returncode == 0
    broken, whole = (pd.read_csv(f"{out}/results.csv").drop(columns="seconds") for out in ("broken", "whole"))
    assert broken.equals(whole)

import time

from augaudit import progress


def test_time_left_leaves_out_the_start_and_work_found_done(monkeypatch, capfd):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    with progress.bar("Training", 1000) as advance:
        for clock[0], amount in ((1, -900), (30, 1), (31, 1), (33, 2)):
            advance(amount)
    assert capfd.readouterr().err == "Training: 4%, about 96 s left\n"

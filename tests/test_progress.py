from types import SimpleNamespace

from idnt_jax import progress


def test_a_log_gets_an_occasional_line_with_the_time_left(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.ProgressBar("warm-up", 500, 10, enabled=True) as bar:
        for epoch, clock.now in enumerate([60, 70, 80, 90], 11):  # the first includes compiling
            bar.describe({"epoch": epoch, "loss": 0.5})
    assert capsys.readouterr().err.splitlines() == [
        "warm-up: epoch 11/500, loss 0.500",
        "warm-up: epoch 13/500, loss 0.500, 1:21:10 left",
    ]


def test_a_long_epoch_is_logged_on_its_way_with_the_time_left_for_the_run(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.ProgressBar("warm-up", 3, 0, enabled=True, after=7) as bar:
        for clock.now in (100, 130, 160, 190):
            bar.advance(0.2)
    assert capsys.readouterr().err == "warm-up: 0.6 of 3 epochs, 0:23:30 left\n"


def test_items_are_counted_in_a_log(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.ProgressBar("Encoding texts", 2000, 0, enabled=True) as bar:
        for clock.now in (5, 15, 25):
            bar.count(500)
    assert capsys.readouterr().err.splitlines() == [
        "Encoding texts: 500 of 2,000",
        "Encoding texts: 1,500 of 2,000, 0:00:10 left",
    ]


def test_a_terminal_gets_the_stage_the_epoch_and_the_time_left(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    with progress.ProgressBar("instance terms, pruned", 100, 0, enabled=True) as bar:
        bar.describe({"epoch": 1, "loss": 0.5, "accepted_fraction": 0.25})
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("terms, pruned", "left", "1/100", "25% accepted"))

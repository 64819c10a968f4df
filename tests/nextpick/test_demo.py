import os

from tests.rig import nextpick


def test_the_demo_plays_a_log_on_the_in_memory_broker(tmp_path):
    log = tmp_path / "log.jsonl"
    rows = nextpick("sample", "--users=5", "--events=600").stdout
    log.write_text(rows + rows.splitlines()[-1])
    run = nextpick("demo", log, "--in-memory")
    assert run.returncode == 0, run.stderr
    assert "It keeps nothing" in run.stdout and "habit" in run.stdout
    assert "600 predictions, 1 repeats, 0 rejected" in run.stdout
    assert "for 9 of 10 user models" in run.stdout


def test_the_demo_says_why_its_worker_stopped():
    run = nextpick("demo", "--in-memory", env=os.environ | {"NEXTPICK_MODEL": "best"})
    assert run.returncode == 1
    assert run.stderr.startswith("nextpick: the worker stopped: unknown model")

import os
import random
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import psutil
import pytest
from pandas.testing import assert_frame_equal

from episodica import InputError
from episodica.runs import Run, local
from episodica.runs.run import FailedTasksWarning

posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def start(toy, out, workers, runs, pause):
    command = [sys.executable, toy.path, out, *map(str, (workers, runs, pause))]
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return psutil.Popen(command, start_new_session=True, stderr=subprocess.PIPE, preexec_fn=heed)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix
def test_a_killed_run_leaves_no_worker_and_resumes_to_the_same_tables(toy, tmp_path):
    moments = random.Random(0)
    for workers in (2, 1):
        before = len(list(tmp_path.glob("out/.episodica/tasks/*")))
        process = start(toy, tmp_path / "out", workers, 60, 0.03)
        wait_until(lambda before=before: len(list(tmp_path.glob("out/.episodica/tasks/*"))) > before)
        time.sleep(moments.uniform(0, 0.2))
        children = process.children(recursive=True)
        process.kill()
        process.communicate()
        wait_until(lambda children=children: all(map(is_gone, children)), 10)
    assert not (tmp_path / "out/scores.csv").exists()
    start(toy, tmp_path / "out", 2, 60, 0.03).communicate()
    clean = toy.run_toy(runs=60, out=tmp_path / "clean", scheduler="inline")
    assert (tmp_path / "out/scores.csv").read_bytes() == (clean.out / "scores.csv").read_bytes()
    assert '"reused": 0' not in (tmp_path / "out/run.json").read_text()


@posix
def test_ctrl_c_stops_long_tasks_and_their_workers(toy, tmp_path):
    process = start(toy, tmp_path, 2, 4, 600)
    wait_until(lambda: sum("popen_loky" in " ".join(child.cmdline()) for child in process.children()) == 2)
    children = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=20)
    assert errors.decode().count("Traceback") == 1  # the script's own, and none from a worker
    wait_until(lambda: all(map(is_gone, children)), 10)


def test_a_killed_worker_costs_only_the_task_that_it_was_on(toy):
    with pytest.warns(FailedTasksWarning, match="run 3: its worker died"):
        results = toy.run_toy(runs=8, workers=2, seconds=0.001, trouble={3: "die"})
    whole = toy.run_toy(runs=8, scheduler="inline")["scores"]
    assert_frame_equal(results["scores"], whole[whole["run"] != 3].reset_index(drop=True), check_exact=True)


def test_workers_do_not_oversubscribe_and_listen_nowhere(toy):
    def look():
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        sockets = psutil.Process().net_connections("inet") + psutil.Process().parent().net_connections("inet")
        return os.getpid(), {library["num_threads"] for library in threadpool_info()} == {1}, len(sockets)

    already = len(psutil.Process().net_connections("inet"))
    with Run("toy", toy.ToySettings(), workers=1) as run:
        pid, single_threaded, sockets = run.map(look, {"a": ()})["a"]
    assert pid != os.getpid() and single_threaded and sockets <= already


def test_a_few_short_tasks_start_no_worker(toy):
    with Run("toy", toy.ToySettings()) as run:
        assert set(run.map(os.getpid, dict.fromkeys(range(50), ()), seconds=0.001).values()) == {os.getpid()}


def test_the_default_workers_respect_cores_and_a_jobs_memory(monkeypatch, tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max")
    (tmp_path / "job/memory.max").write_text(str(psutil.Process().memory_info().rss + 8 * 10**9))
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(local, "_CGROUPS", tmp_path)
    monkeypatch.setattr(local, "_OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Memory", (), {"available": 10**12}))
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    assert [local.default_workers(size) for size in (0, 1.7e9, 1e11)] == [6, 3, 1]


@pytest.mark.parametrize("workers", [0, -1, 10**6, 1.5])
def test_a_wrong_number_of_workers_is_refused(toy, workers):
    with pytest.raises(InputError, match="workers is"):
        toy.run_toy(workers=workers)


def test_a_worker_that_dies_spares_the_task_of_another(toy, tmp_path):
    def task(dies):
        if dies:
            while not (tmp_path / "started").exists():
                time.sleep(0.01)
            (tmp_path / "dying").touch()
            os._exit(3)
        (tmp_path / "started").touch(exist_ok=False)  # so it cannot be run a second time
        while not (tmp_path / "dying").exists():
            time.sleep(0.01)
        time.sleep(0.3)

    with Run("toy", toy.ToySettings(), workers=2) as run:
        assert list(run.map(task, {"bystander": False, "victim": True})) == ["bystander"]
    assert [failure.task for failure in run.failures] == ["victim"]


def test_a_worker_that_is_killed_while_idle_costs_no_task(toy):
    with Run("toy", toy.ToySettings(), workers=1) as run:
        others = set(threading.enumerate())
        worker = psutil.Process(run.map(os.getpid, {"a": ()})["a"])
        (watcher,) = (thread for thread in set(threading.enumerate()) - others if "Manager" in thread.name)
        worker.kill()
        watcher.join(60)  # loky takes a moment to notice
        assert run.map(os.getpid, {"b": ()})["b"] != worker.pid


def test_nested_runs_share_the_workers_and_take_turns(toy):
    inside = []

    def study(run):
        with Run("inner", toy.ToySettings(), scheduler=run) as inner:
            pid = inner.map(os.getpid, {"a": ()})["a"]
        inside.append(pid)
        time.sleep(0.05)
        return len(inside), inside.pop()

    with Run("toy", toy.ToySettings(), workers=1) as run:
        found = {result for _, result in run.nest(dict.fromkeys("abcd", lambda: study(run)))}
    assert len(found) == 1 and found.pop()[0] == 1

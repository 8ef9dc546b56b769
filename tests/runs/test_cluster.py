import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal

from episodica import InputError, RunError, Slurm
from episodica.runs import Run
from episodica.runs.dispatch import Dispatcher
from episodica.runs.folder import Folder
from episodica.runs.provenance import library_versions
from episodica.runs.slurm import read_slurm

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore:the cluster has no workers yet")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler, and two worker processes that work in another folder, all on loopback."""
    folder = tmp_path_factory.mktemp("dask")
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **LOOPBACK) as scheduler:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with distributed.Client(scheduler, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
                yield client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_client_gives_the_local_tables_and_stays_open(toy, cluster):
    client, _ = cluster
    assert_frame_equal(toy.run_toy(scheduler=client)["scores"], toy.run_toy(scheduler="inline")["scores"])
    assert client.status == "running"


def test_relative_paths_reach_workers(toy, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.txt").write_text("here")
    with Run("toy", toy.ToySettings(), scheduler=cluster[0]) as run:
        assert run.map(Path.read_text, {"a": Path("data.txt")}) == {"a": "here"}


def test_workers_with_other_code_are_refused(toy, cluster, monkeypatch):
    monkeypatch.setattr("episodica.runs.cluster.code_version", lambda: "other")
    with pytest.raises(Exception, match="another version of Episodica"):
        toy.run_toy(scheduler=cluster[0])


def test_workers_with_another_library_are_refused(toy, cluster, monkeypatch):
    monkeypatch.setitem(library_versions(), "mixedlm", "0.1")
    with pytest.raises(RunError, match="another version of mixedlm"):
        toy.run_toy(scheduler=cluster[0])


def test_workers_that_hold_an_old_copy_of_the_users_module_are_refused(toy, cluster, tmp_path):
    def task():
        sys.path.append(str(tmp_path))
        return __import__("kept_by_workers").GAIN

    (module := tmp_path / "kept_by_workers.py").write_text("GAIN = 2")
    with Run("toy", toy.ToySettings(), scheduler=cluster[0]) as run:
        assert set(run.map(task, dict.fromkeys(range(8), ())).values()) == {2}
        module.write_text("GAIN = 30")
        try:
            with pytest.raises(RunError, match="before that was edited"):
                run.map(task, {"a": ()})
        finally:
            module.unlink()


def test_a_worker_killed_midway_changes_nothing(toy, cluster, tmp_path):
    client, workers = cluster
    finished = []

    def kill_one():
        deadline = time.monotonic() + 60
        while len(finished) < 4 and time.monotonic() < deadline:
            time.sleep(0.02)
            finished[:] = tmp_path.glob(".episodica/tasks/*")
        workers[0].kill()

    killer = threading.Thread(target=kill_one)
    killer.start()
    results = toy.run_toy(runs=30, pause=0.05, scheduler=client.scheduler.address, out=tmp_path)
    killer.join()
    assert 4 <= len(finished) < 30 and not results.failures
    assert_frame_equal(results["scores"], toy.run_toy(runs=30, scheduler="inline")["scores"], check_exact=True)


def test_a_wrong_scheduler_gets_a_message(toy, monkeypatch):
    monkeypatch.setattr("episodica.runs.cluster.CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="is not an address"):
        toy.run_toy(scheduler="slurm")
    with socket.socket() as deaf, pytest.raises(InputError, match="cannot reach"):
        deaf.bind(("127.0.0.1", 0))
        toy.run_toy(scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_the_slurm_script():
    pytest.importorskip("dask_jobqueue")
    example = read_slurm(Path(__file__).parents[2] / "examples/slurm.toml")
    lines = example.replace(account="lab", directives="--qos=long").job_script().splitlines()
    asked = ["-J episodica", "-p normal", "-A lab", "--cpus-per-task=8", "--mem=15G", "-t 04:00:00", "--qos=long"]
    assert {f"#SBATCH {option}" for option in asked} <= set(lines[: lines.index("module load python")])
    assert "--nthreads 1" in lines[-1] and "--nworkers 8" in lines[-1]
    with pytest.raises(InputError, match="walltime"):
        Slurm(walltime="4 hours")


@pytest.fixture
def sbatch(tmp_path, monkeypatch):
    """Stand-ins for SLURM's commands. A job waits until the file `go` exists, and then runs on this machine."""
    pytest.importorskip("dask_jobqueue")
    if "lo" not in psutil.net_if_addrs() or not shutil.which("setsid"):
        pytest.skip("needs Linux")
    scripts = {
        "sbatch": f"""if [ "$1" = --test-only ]; then
                grep -q 'p wrong' && echo 'invalid partition' >&2 && exit 1
                exit 0
            fi
            cd {tmp_path}
            [ -e full ] && echo 'too many jobs' >&2 && exit 1
            cp "$1" job-$$.sh
            setsid bash -c "until [ -e go ]; do sleep 0.1; done; exec bash job-$$.sh" >/dev/null 2>&1 &
            echo $! >> submitted
            echo Submitted batch job $!""",
        "scancel": f'cd {tmp_path}; grep -qx "$1" submitted && echo "$1" >> cancelled && kill -9 -- "-$1"',
    }
    for name in ("submitted", "cancelled"):
        (tmp_path / name).touch()
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return Slurm(jobs=1, cores=1, memory="2GB", interface="lo", shared_folder=tmp_path / "shared")


def jobs(file):
    return [int(number) for number in file.read_text().split()]


@pytest.mark.parametrize(("tasks", "needed"), [(200, 4), (9, 2)])
def test_jobs_of_eight_cores_are_submitted_once_and_wait_in_the_queue(
    toy, sbatch, tmp_path, monkeypatch, tasks, needed
):
    wait, rounds, cancelled = Dispatcher._wait, iter(range(10)), []

    def wait_for_a_while(*arguments):
        if next(rounds, None) is None:
            cancelled.extend(jobs(tmp_path / "cancelled"))
            raise KeyboardInterrupt
        return wait(*arguments)

    monkeypatch.setattr(Dispatcher, "_wait", wait_for_a_while)
    with pytest.raises(KeyboardInterrupt):
        toy.run_toy(runs=tasks, scheduler=sbatch.replace(jobs=4, cores=8, memory="16GB"))
    assert (len(jobs(tmp_path / "submitted")), cancelled) == (needed, [])
    assert jobs(tmp_path / "cancelled") == jobs(tmp_path / "submitted")


def test_a_job_that_reaches_its_time_limit_is_replaced(toy, sbatch, tmp_path, monkeypatch):
    monkeypatch.setattr("episodica.runs.slurm.LOST_SECONDS", 1)
    (tmp_path / "go").touch()
    save = Folder.save_task

    def save_and_end_the_first_job(folder, *arguments):
        save(folder, *arguments)
        if len(list(folder.path.glob(".episodica/tasks/*"))) == 2:
            os.killpg(jobs(tmp_path / "submitted")[0], signal.SIGKILL)

    monkeypatch.setattr(Folder, "save_task", save_and_end_the_first_job)
    results = toy.run_toy(runs=12, pause=0.2, scheduler=sbatch.replace(cores=2), out=tmp_path / "out")
    assert_frame_equal(results["scores"], toy.run_toy(runs=12, scheduler="inline")["scores"])
    assert len(jobs(tmp_path / "submitted")) == 2
    assert results.record["worker_processors"] == [results.record["processor"]]
    assert all("tls://127.0.0.1:" in script.read_text() for script in tmp_path.glob("job-*.sh"))


def test_a_job_that_slurm_refuses_stops_the_run(toy, sbatch, tmp_path):
    with pytest.raises(InputError, match="invalid partition"):
        toy.run_toy(scheduler=sbatch.replace(queue="wrong"))
    with pytest.raises(InputError, match="no network interface"):
        toy.run_toy(scheduler=sbatch.replace(interface="absent"))
    assert not sbatch.shared_folder.exists()
    (tmp_path / "full").touch()
    with pytest.raises(RunError, match="too many jobs"):
        toy.run_toy(scheduler=sbatch)

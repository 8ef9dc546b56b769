import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal

from episodica import InputError, Slurm
from episodica.runs import Run
from episodica.runs.cluster import read_slurm

distributed = pytest.importorskip("distributed")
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
    """Stand-ins for SLURM's commands, which run a job's script on this machine."""
    pytest.importorskip("dask_jobqueue")
    if "lo" not in psutil.net_if_addrs() or not shutil.which("setsid"):
        pytest.skip("needs Linux")
    scripts = {
        "sbatch": f"""if [ "$1" = --test-only ]; then
                grep -q 'p wrong' && echo 'invalid partition' >&2 && exit 1
                exit 0
            fi
            cp "$1" {tmp_path}/job.sh
            setsid bash {tmp_path}/job.sh >/dev/null 2>&1 &
            echo Submitted batch job $!""",
        "scancel": 'kill -9 -- "-$1"',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return Slurm(jobs=1, cores=1, memory="2GB", interface="lo", shared_folder=tmp_path / "shared")


@pytest.mark.filterwarnings("ignore:the cluster has no workers yet")
def test_the_slurm_script_runs_the_tasks_over_tls(toy, sbatch, tmp_path):
    assert_frame_equal(toy.run_toy(scheduler=sbatch)["scores"], toy.run_toy(scheduler="inline")["scores"])
    assert "tls://127.0.0.1:" in (tmp_path / "job.sh").read_text()


def test_a_job_that_slurm_refuses_stops_the_run(toy, sbatch):
    with pytest.raises(InputError, match="invalid partition"):
        toy.run_toy(scheduler=sbatch.replace(queue="wrong"))

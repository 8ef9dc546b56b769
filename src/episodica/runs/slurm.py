"""The jobs that we ask SLURM for, each of which brings Dask workers."""

import itertools
import math
import re
import shutil
import ssl
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from episodica.errors import InputError, RunError, require_extra, unknown_name
from episodica.settings import Settings, resolve

_Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]
LOST_SECONDS = 15.0  # a job starts a crashed worker again sooner than this
IDLE_SECONDS = 120.0
RETRY_SECONDS = 60.0


class Slurm(Settings):
    """The jobs to ask SLURM for. Each runs one single-threaded worker per core."""

    jobs: int = Field(4, ge=1, le=10_000)
    """The most jobs to hold at once. One that ends while there is work left is replaced."""
    cores: int = Field(8, ge=1, le=1024)
    """Cores per job."""
    memory: str = Field("16GB", pattern=r"^\d+(\.\d+)? ?[MGT]i?B$")
    """Memory per job, such as "16GB"."""
    walltime: str = Field("04:00:00", pattern=r"^(\d+-)?\d+(:\d\d){0,2}$")
    """Time limit per job, as SLURM writes it."""
    queue: _Line | None = None
    """The partition."""
    account: _Line | None = None
    """The account to charge."""
    interface: _Line | None = None
    """The network interface that joins the nodes, such as "ib0"."""
    prologue: list[_Line] | _Line = Field(default_factory=list)
    """Shell lines that run before the workers start, such as "module load python"."""
    directives: list[_Line] | _Line = Field(default_factory=list)
    """More options for sbatch, such as "--qos=long"."""
    shared_folder: Path = Path("episodica-slurm")
    """A folder that all nodes see, for the jobs' logs and the keys that encrypt their connections."""

    def _job_options(self) -> dict[str, Any]:
        return {
            "job_name": "episodica",
            "cores": self.cores,
            "processes": self.cores,
            "memory": self.memory,
            "walltime": self.walltime,
            "queue": self.queue,
            "account": self.account,
            "interface": self.interface,
            "worker_extra_args": ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
            "job_extra_directives": _lines(self.directives),
            "job_script_prologue": [
                *_lines(self.prologue),
                "export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1",
            ],
        }

    def job_script(self) -> str:
        """Return the script of one job, without the scheduler's address and keys, which exist only during a run."""
        require_extra("cluster", "dask_jobqueue")
        from dask_jobqueue.slurm import SLURMJob

        return str(SLURMJob("SCHEDULER", name="NAME", **self._job_options()).job_script())


@contextmanager
def slurm_jobs(settings: Slurm) -> "Iterator[Jobs]":
    """Run a scheduler to which only holders of its temporary keys can connect, and cancel its jobs at the end."""
    require_extra("cluster", "dask_jobqueue")
    require_extra("cluster", "cryptography")
    import psutil
    from dask_jobqueue import SLURMCluster

    if not shutil.which("sbatch"):
        raise InputError("there is no sbatch command here. Run this on a node that can submit SLURM jobs.")
    trial = subprocess.run(["sbatch", "--test-only"], input=settings.job_script(), capture_output=True, text=True)
    if trial.returncode:
        raise InputError(f"SLURM refuses these jobs: {trial.stderr.strip()}")
    if settings.interface and settings.interface not in psutil.net_if_addrs():
        raise unknown_name("network interface", settings.interface, psutil.net_if_addrs())
    folder = settings.shared_folder.resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as opened:
        try:
            cluster = SLURMCluster(
                **settings._job_options(),
                log_directory=str(folder),
                security=_keys(),
                silence_logs="critical",  # it calls it an error when a job ends with a result not yet collected
                shared_temp_directory=str(folder),
                # A time limit counts against every task that waited on the job's workers.
                scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 6},
            )
        except (RuntimeError, ValueError) as error:
            raise InputError(f"cannot start a scheduler for SLURM: {error}") from None
        jobs = Jobs(settings, opened.enter_context(cluster))
        opened.callback(jobs.cancel_all)
        yield jobs


class Jobs:
    """Holds as many jobs as the waiting tasks can use.

    Dask's adaptive scaling cannot, with several workers a job: it cancels jobs that are still queued, and does not see
    one end (dask-jobqueue's issues 498 and 611).
    """

    def __init__(self, settings: Slurm, cluster: Any) -> None:
        from distributed import SchedulerPlugin

        self.cluster, self._settings = cluster, settings
        self._names = (f"job{number}" for number in itertools.count())
        self._ids: dict[str, str] = {}
        self._busy: dict[str, float] = {}  # when each job that has started last had a task, and last had a worker
        self._alive: dict[str, float] = {}
        self._retry_at = 0.0
        busy, alive = self._busy, self._alive

        class Arrivals(SchedulerPlugin):
            def add_worker(self, scheduler: Any, worker: str) -> None:
                name = _job_of(scheduler.workers[worker])
                busy[name] = alive[name] = time.monotonic()

        cluster.scheduler.add_plugin(Arrivals())

    def tend(self) -> None:
        """Let go of the jobs that have ended or have long been idle, and submit those that are missing."""
        now, scheduler = time.monotonic(), self.cluster.scheduler
        for worker in list(scheduler.workers.values()):
            self._alive[_job_of(worker)] = now
            if worker.processing:
                self._busy[_job_of(worker)] = now
        wanted = min(self._settings.jobs, math.ceil(len(scheduler.tasks) / self._settings.cores))
        for name in list(self._ids):
            spare = len(self._ids) > wanted > 0 and now - self._busy.get(name, now) > IDLE_SECONDS
            if spare or now - self._alive.get(name, now) > LOST_SECONDS:
                self._cancel(name)
        while len(self._ids) < wanted and now >= self._retry_at:
            self._submit(next(self._names))

    def cancel_all(self) -> None:
        for name in list(self._ids):
            self._cancel(name)

    def _submit(self, name: str) -> None:
        job = self.cluster.job_cls(self.cluster.scheduler_address, name=name, **self.cluster.new_spec["options"])
        with job.job_file() as script:
            answer = subprocess.run(["sbatch", script], capture_output=True, text=True)
        if not answer.returncode and (number := re.search(r"\d+$|(?<=batch job )\d+", answer.stdout.strip())):
            self._ids[name] = number[0]
        elif self._ids:  # a limit on one user's jobs, perhaps
            self._retry_at = time.monotonic() + RETRY_SECONDS
        else:
            raise RunError(f"SLURM took no job: {answer.stderr.strip()}\nFinished tasks are kept.")

    def _cancel(self, name: str) -> None:
        subprocess.run(["scancel", self._ids.pop(name)], capture_output=True)


def _job_of(worker: Any) -> str:
    return str(worker.name).partition("-")[0]


def _keys() -> Any:
    """Return temporary TLS keys, for connections that take a peer's abrupt end as an ordinary one.

    Otherwise OpenSSL answers it with an alert, that write fails, and Python 3.13+ raises the stale error on the
    thread's other connections (CPython gh-148594). Dask's messages state their length, so a cut one is still seen.
    """
    from distributed.security import Security

    class Keys(Security):
        def _get_tls_context(self, *arguments: Any) -> ssl.SSLContext:
            context: ssl.SSLContext = super()._get_tls_context(*arguments)
            context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
            return context

    return Keys.temporary()


class _ClusterFile(Settings):
    slurm: Slurm


def read_slurm(path: Path | str) -> Slurm:
    """Return the [slurm] section of a TOML file."""
    return resolve(_ClusterFile, path).slurm


def _lines(given: list[str] | str) -> list[str]:
    return [given] if isinstance(given, str) else given

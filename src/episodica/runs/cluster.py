"""Workers on a Dask cluster: one that is running already, or one that we ask SLURM for."""

import io
import logging
import re
import shutil
import ssl
import subprocess
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import cloudpickle
from pydantic import Field

from episodica.errors import InputError, RunError, require_extra
from episodica.runs.dispatch import SCHEDULER_GONE
from episodica.runs.provenance import code_version
from episodica.runs.work import Outcome, Task, one_blas_thread, run_batch
from episodica.settings import Settings, resolve

_Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]
CONNECT_SECONDS = 10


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

    def start(self) -> Any:
        """Return a cluster that asks for jobs while there is work. Only holders of its temporary keys can connect."""
        require_extra("cluster", "dask_jobqueue")
        require_extra("cluster", "cryptography")
        from dask_jobqueue import SLURMCluster

        if not shutil.which("sbatch"):
            raise InputError("there is no sbatch command here. Run this on a node that can submit SLURM jobs.")
        # Dask would only log a refused job, and ask again for ever.
        trial = subprocess.run(["sbatch", "--test-only"], input=self.job_script(), capture_output=True, text=True)
        if trial.returncode:
            raise InputError(f"SLURM refuses these jobs: {trial.stderr.strip()}")
        folder = self.shared_folder.expanduser().resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            cluster = SLURMCluster(
                **self._job_options(),
                log_directory=str(folder),
                security=_keys(),
                shared_temp_directory=str(folder),
                scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            )
        except (RuntimeError, ValueError) as error:
            raise InputError(f"cannot start a scheduler for SLURM: {error}") from None
        cluster.adapt(minimum=0, maximum_jobs=self.jobs)
        return cluster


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


class DaskPool:
    """Sends batches to a Dask client. Dask itself moves the work of a lost worker to another."""

    def __init__(self, scheduler: Any) -> None:
        require_extra("cluster", "distributed")
        with ExitStack() as opened:
            self._client = _connect(scheduler, opened)
            self._executor = self._client.get_executor(pure=False)
            if not self._client.nthreads():
                warnings.warn("the cluster has no workers yet. Tasks will start when one joins.", stacklevel=1)
            self._opened = opened.pop_all()

    def size(self) -> int:
        self.check()
        return max(1, sum(self._client.nthreads().values()))

    def check(self) -> None:
        if self._client.status != "running":
            raise RunError(SCHEDULER_GONE)

    def submit(self, function: Callable[..., Any], tasks: Sequence[Task]) -> Future[list[Outcome]]:
        self.check()
        # As bytes, Dask neither searches the arguments for its own keys nor unpickles them on the scheduler.
        message = io.BytesIO()
        _AbsolutePaths(message).dump((function, tasks))
        return self._executor.submit(_run_remotely, message.getvalue(), code_version())

    def close(self) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)
        self._opened.close()


class _AbsolutePaths(cloudpickle.Pickler):
    """A worker has a working folder of its own, from which a relative path would lead elsewhere."""

    def reducer_override(self, value: Any) -> Any:
        return (Path, (str(value.absolute()),)) if isinstance(value, Path) else super().reducer_override(value)


def _connect(scheduler: Any, opened: ExitStack) -> Any:
    from distributed import Client

    if isinstance(scheduler, Client):
        return scheduler
    log = logging.getLogger("distributed.client")  # it prints tracebacks for what we report in a line
    opened.callback(log.setLevel, log.level)
    log.setLevel(logging.CRITICAL)
    if isinstance(scheduler, Path | str) and str(scheduler).lower().endswith(".toml"):
        scheduler = read_slurm(scheduler)
    if isinstance(scheduler, Slurm):
        scheduler = opened.enter_context(scheduler.start())
    elif isinstance(scheduler, Path | str) and not re.fullmatch(r"(\w+://)?\S+:\d{1,5}", str(scheduler)):
        raise InputError(
            f'the scheduler "{scheduler}" is not an address such as tcp://HOST:8786, a .toml file or "inline".'
        )
    try:
        return opened.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


def _run_remotely(message: bytes, version: str) -> list[Outcome]:
    if code_version() != version:
        raise RunError("its worker has another version of Episodica. Install the same one on every machine.")
    one_blas_thread()  # for good, since a batch that ends must not lift the limit for the worker's other threads
    return run_batch(*cloudpickle.loads(message))

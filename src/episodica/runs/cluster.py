"""Workers on a Dask cluster: one that is running already, or one that we ask SLURM for."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from episodica.errors import InputError, RunError, require_extra
from episodica.runs.provenance import code_version
from episodica.runs.work import Outcome, Task, run_batch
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

    def job_options(self) -> dict[str, Any]:
        """Return the arguments of dask-jobqueue's SLURMJob."""
        return {
            "job_name": "episodica",
            "cores": self.cores,
            "processes": self.cores,
            "memory": self.memory,
            "walltime": self.walltime,
            "queue": self.queue,
            "account": self.account,
            "interface": self.interface,
            "log_directory": str(self.shared_folder.resolve()),
            "job_extra_directives": _lines(self.directives),
            "job_script_prologue": [
                *_lines(self.prologue),
                "export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1",
            ],
        }

    def start(self, **scheduler_options: Any) -> Any:
        """Return a SLURMCluster with no jobs yet. Only holders of its temporary keys can connect to it."""
        require_extra("cluster", "dask_jobqueue")
        require_extra("cluster", "cryptography")
        from dask_jobqueue import SLURMCluster

        self.shared_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return SLURMCluster(
            **self.job_options(),
            security=True,
            shared_temp_directory=str(self.shared_folder.resolve()),
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0", **scheduler_options},
        )


class _ClusterFile(Settings):
    slurm: Slurm


def _lines(given: list[str] | str) -> list[str]:
    return [given] if isinstance(given, str) else given


class DaskPool:
    """Sends batches to a Dask client. Dask itself moves the work of a lost worker to another."""

    def __init__(self, scheduler: Any) -> None:
        require_extra("cluster", "distributed")
        with ExitStack() as opened:
            self._client = _connect(scheduler, opened)
            self._executor = self._client.get_executor(pure=False)
            self._opened = opened.pop_all()

    def size(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, function: Callable[..., Any], tasks: Sequence[Task]) -> Future[list[Outcome]]:
        import cloudpickle

        # As bytes, Dask neither searches the arguments for its own keys nor unpickles them on the scheduler.
        message = cloudpickle.dumps((function, tasks))
        future = self._executor.submit(_run_remotely, message, code_version())
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._opened.close()


def _connect(scheduler: Any, opened: ExitStack) -> Any:
    from distributed import Client

    if isinstance(scheduler, Client):
        return scheduler
    if isinstance(scheduler, Path | str) and str(scheduler).lower().endswith(".toml"):
        scheduler = resolve(_ClusterFile, scheduler).slurm
    if isinstance(scheduler, Slurm):
        import shutil

        if not shutil.which("sbatch"):
            raise InputError("there is no sbatch command here. Run this on a node that can submit SLURM jobs.")
        cluster = opened.enter_context(scheduler.start())
        cluster.adapt(minimum=0, maximum_jobs=scheduler.jobs)
        scheduler = cluster
    elif isinstance(scheduler, Path | str) and not re.fullmatch(r"(\w+://)?\S+:\d{1,5}", str(scheduler)):
        raise InputError(
            f'the scheduler "{scheduler}" is not an address such as tcp://HOST:8786, a .toml file or "inline".'
        )
    try:
        return opened.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


def _run_remotely(message: bytes, version: str) -> list[Outcome]:
    import cloudpickle

    if code_version() != version:
        raise RunError("its worker has another version of Episodica. Install the same one on every machine.")
    return run_batch(*cloudpickle.loads(message))

"""Where the work runs. None of these changes a result."""

from dataclasses import dataclass

from sslsdata.options import Options, option
from sslsdata.runner.workers import LOCAL_RAY, Workers, count_gpus


@dataclass(frozen=True, kw_only=True)
class ProcessOptions(Options):
    workers: int | None = option(None, "Worker processes.  [default: one for each core]", least=1)

    def chosen(self) -> Workers:
        return Workers(self.workers)


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(ProcessOptions):
    gpus: int | None = option(None, "GPUs to use, one worker each.  [default: all there are]", least=0)
    ray: str | None = option(None, "Run on this Ray cluster. 'local' starts one.", metavar="ADDRESS")

    def chosen(self) -> Workers:
        """Too many GPUs are refused before any work, except on a cluster not yet joined."""
        if self.gpus and self.ray in (None, LOCAL_RAY):
            count_gpus(self.gpus)
        return Workers(self.workers, self.gpus, self.ray)

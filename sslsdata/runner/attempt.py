"""One try at one task, which is the same on every back end."""

import errno
import re
import traceback
from collections.abc import Callable
from typing import TypeVar

from sslsdata.errors import BadFileError, GpuError, SslsdataError
from sslsdata.runner.workers import Device, Failure

T = TypeVar("T")
R = TypeVar("R")

# Most of torch's errors about a GPU are plain RuntimeErrors, which only their words tell apart.
_GPU_WORDS = re.compile(r"CUDA|cuDNN|CUDNN|CUBLAS|NVIDIA|NVML|NCCL|\bHIP\b|unable to find an engine")


def attempt(body: Callable[[T, Device], R], task: T, device: Device) -> R | Failure | SslsdataError:
    """The body's result, a Failure of this task alone, a GpuError, or an error that must stop the whole run.

    Errors are returned, so that they cross between processes like any result.
    """
    try:
        return body(task, device)
    except Exception as error:
        if full := _full_disk(error):
            return SslsdataError(
                f"The disk is full ({full}). Free some space and run the same command again; finished work is kept."
            )
        if isinstance(error, BadFileError):
            return Failure(str(error), code=error.code)
        if isinstance(error, SslsdataError):
            return error
        if device.name != "cpu" and (fault := gpu_fault(error)):
            return fault
        return Failure(f"unexpected {type(error).__name__}: {error}", traceback.format_exc())


def gpu_fault(error: Exception) -> GpuError | None:
    if isinstance(error, RuntimeError) and _GPU_WORDS.search(str(error)):
        return GpuError(str(error).partition("\n")[0].partition(". ")[0].rstrip("."))
    return None


def _full_disk(error: BaseException | None) -> OSError | None:
    """Looks through the causes too, since a writer may have blamed its input."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return error
        error = error.__cause__ or error.__context__
    return None

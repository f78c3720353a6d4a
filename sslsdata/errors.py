"""The errors that users see. Each message names the cause and, where there is one, the remedy."""


class SslsdataError(Exception):
    """The run cannot go on. Exit status 1."""


class UsageError(SslsdataError):
    """The call is wrong: an option, a path or the order of commands. Exit status 2."""


class BadFileError(SslsdataError):
    """One input cannot be used. The message becomes a row of rejected.parquet, and the other inputs go on."""


class GpuError(SslsdataError):
    """A GPU is full or faulty. No input is to blame, and another GPU may do the work."""

    def __str__(self) -> str:
        return (
            f"The GPU failed: {self.args[0]}.\nEnd the other programs that use it, choose another with "
            "CUDA_VISIBLE_DEVICES, or use the CPU with --gpus 0. Finished work is kept."
        )

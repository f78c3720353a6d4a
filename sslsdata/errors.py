"""The errors that users see. Each message names the cause and, where there is one, the remedy."""


class SslsdataError(Exception):
    """The run cannot go on. Exit status 1."""


class UsageError(SslsdataError):
    """The call is wrong: an option, a path or the order of commands. Exit status 2."""


class BadFileError(SslsdataError):
    """One input cannot be used. The message becomes a row of rejected.parquet, and the other inputs go on."""

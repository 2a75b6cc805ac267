"""The faults that users see. Each message says what is wrong, where, and what fixes it."""


class LrcliError(Exception):
    """The base of every fault that lrcli reports."""

    exit_code = 1


class DataError(LrcliError):
    """The data, a file or the fit cannot work."""


class NoRows(DataError):
    """No row is left for the job."""


class WorkersError(DataError):
    """A Dask cluster cannot do the work, whatever the data."""


class UsageError(LrcliError):
    """The call is wrong: a flag, a formula or a name."""

    exit_code = 2

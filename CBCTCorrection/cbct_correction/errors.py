import os


class CBCTError(Exception):
    """Input was refused or work failed. The message is one line for the user and names the cause."""


class DiskFull(CBCTError):
    """There was no room for a file, so there would be none for the next scan's either."""


class CBCTWarning(UserWarning):
    """The work succeeded, with something that the user should know."""


def debugging() -> bool:
    return bool(os.environ.get("CBCT_CORRECTION_DEBUG"))


def ends_the_run(error: Exception) -> bool:
    """Whether work on many scans must stop, rather than list this one as failed and go on."""
    return isinstance(error, DiskFull) or (debugging() and not isinstance(error, CBCTError))


def cause_of(error: Exception, quote: bool = True) -> str:
    """One line for the user. Without `quote` it leaves out other libraries' words, which can name a patient."""
    if isinstance(error, CBCTError):
        cause = str(error)
    elif isinstance(error, OSError):
        cause = str(error) if quote else f"{error.strerror or type(error).__name__}."
    elif isinstance(error, MemoryError):
        cause = "There is not enough memory for this scan."
    elif isinstance(error, ModuleNotFoundError):
        cause = f"The Python package '{error.name}' is not installed."
    else:
        cause = f"Unexpected {type(error).__name__}{f': {error}' * quote} (set CBCT_CORRECTION_DEBUG=1 for details)"
    return " ".join(cause.split())

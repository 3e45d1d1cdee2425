class CBCTError(Exception):
    """Input was refused or work failed. The message is one line for the user and names the cause."""


class CBCTWarning(UserWarning):
    """The work succeeded, with something that the user should know."""

"""The error that users are meant to read."""


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the fix; the command line exits with 2."""

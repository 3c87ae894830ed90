"""The one error type for faults that a user can mend."""


class InputError(ValueError):
    """Bad input. The message names the file, setting or value, and is shown without a traceback."""

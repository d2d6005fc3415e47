"""The exceptions that eigenleak raises on purpose."""


class EigenleakError(Exception):
    """Work failed. The command line prints the message and exits 1."""


class InputError(EigenleakError):
    """The input was refused and nothing was changed. The command line prints the message and exits 2."""

"""Errors that a user can fix. Each message is one line that names the cause and the remedy.

Messages name an argument as Python does, between backticks, as in `resume=True`. The command line
rewrites those into its own options.
"""


class InputError(ValueError):
    """A file, an array or an argument that cannot be used."""


class UsageError(InputError):
    """A path or an argument that is wrong, found before any work is done."""


class DivergedError(ArithmeticError):
    """The loss stopped being finite."""


class Cancelled(Exception):
    """The call's `cancel` event was set. What it had finished is kept."""


def needs_extra(extra: str) -> str:
    return (
        f'needs the extra keras-w3[{extra}]. Run pip install ".[{extra}]" in your clone, or'
        f' pip install "keras-w3[{extra}] @ git+URL" with the URL that you installed from.'
    )

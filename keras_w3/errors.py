"""Errors that a user can cure. Each message is one line that names the cause and the cure."""


class InputError(ValueError):
    """A file or an array that cannot be used."""


class UsageError(InputError):
    """A path or an option that is wrong, found before any work is done."""


class DivergedError(ArithmeticError):
    """The loss stopped being finite."""


def needs_extra(extra: str) -> str:
    return (
        f'needs the extra keras-w3[{extra}]. Run pip install ".[{extra}]" in your clone, or'
        f' pip install "keras-w3[{extra}] @ git+URL" with the URL that you installed from.'
    )

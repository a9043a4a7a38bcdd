"""Failures that reach the user as one message, with no traceback."""


class PcatdeError(Exception):
    """A failure whose message says all that the user needs."""

    exit_status = 1


class InputError(PcatdeError):
    """A bad file or setting, which the message names."""

    exit_status = 2


class InterruptedRun(PcatdeError):
    """A signal ended the run, after a commit."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + number

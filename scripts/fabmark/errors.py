"""What ends a command early. The statuses lie above any count of failures."""

MOST_FAILURES = 100


class Error(Exception):
    status: int


class UsageError(Error):
    status = 101


class Unavailable(Error):
    """libfabric has the provider, but it offers nothing on that host."""
    status = 102


class LaunchError(Error):
    """A program could not be started, or the way to its host was lost."""
    status = 103

    def __str__(self) -> str:
        return f"launch error: {self.args[0]}"


class OutputError(Error):
    status = 104


class Interrupted(Exception):
    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal

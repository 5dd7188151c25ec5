"""How long work tells its caller what it is doing."""


class Progress:
    """Says nothing. Subclass it to show a run's progress."""

    def note(self, message: str) -> None:
        """Something the user should know, such as a first download."""

    def advance(self, task: str, done: int, total: int) -> None:
        """`done` of `total` steps of the named task are finished."""

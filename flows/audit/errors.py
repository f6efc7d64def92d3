"""What can go wrong with the archive. These are apart from it, because SQLAlchemy is slow to import."""


class ArchiveError(Exception):
    """Its message says what is wrong, and what to do."""


class Gap(ArchiveError):
    """Entries are neither in the archive nor in Redis."""

    def __init__(self, first: int, last: int) -> None:
        super().__init__(
            f"The audit has a gap: entries {first} to {last} are neither in the archive nor in Redis."
            " Restore the archive from a later backup."
        )


class ArchiveDown(ArchiveError):
    """SQL did not answer, or refused. It may pass."""

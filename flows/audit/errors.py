"""What can go wrong with the archive. These are apart from it, because SQLAlchemy is slow to import."""


class ArchiveError(Exception):
    """Its message says what is wrong, and what to do."""


class ArchiveDown(ArchiveError):
    """SQL did not answer, or refused. It may pass."""

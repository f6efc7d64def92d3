"""The audit across Redis and the archive: reading, archiving, erasing and replaying it."""

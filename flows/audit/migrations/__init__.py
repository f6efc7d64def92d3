"""The archive's migrations, which Alembic runs when the archive is first opened."""

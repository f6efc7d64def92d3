"""Alembic's entry point. It runs inside the transaction that `flows.audit.database` has begun."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="audit_version")
context.run_migrations()

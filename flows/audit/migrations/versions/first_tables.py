"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision, down_revision = "1", None


def upgrade() -> None:
    head = op.create_table(
        "audit_head",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("first", Text, nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("hash", Text, nullable=False),
        Column("cursor", Text, nullable=False),
    )
    op.bulk_insert(head, [{"id": 1, "first": "", "seq": 0, "hash": "0" * 64, "cursor": "0-0"}])
    op.create_table(
        "audit_entries",
        Column("seq", BigInteger, primary_key=True, autoincrement=False),
        Column("run", Text, nullable=False, index=True),
        Column("line", Text, nullable=False),
    )
    op.create_table(
        "audit_calls",
        Column("key", BigInteger, primary_key=True, autoincrement=False),
        Column("request", Text, nullable=False, index=True),
        Column("row", Text, nullable=False),
    )
    op.create_table(
        "audit_terms",
        Column("term", BigInteger, primary_key=True, autoincrement=False),
        Column("key", BigInteger, primary_key=True, autoincrement=False),
    )
    op.create_table(
        "audit_counts",
        Column("day", Text, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("bucket", Integer, primary_key=True, autoincrement=False),
        Column("calls", BigInteger, nullable=False),
    )

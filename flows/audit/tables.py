"""The archive's tables. `entries` is the record, and all the others but `head` are worked out from it."""

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table, Text

REVISION = "1"  # Of the newest migration.
metadata = MetaData()

head = Table(  # One row. Whoever writes to the archive updates it first, and so writes alone.
    "audit_head",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("first", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
    Column("cursor", Text, nullable=False),
)
entries = Table(
    "audit_entries",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("run", Text, nullable=False, index=True),
    Column("line", Text, nullable=False),
)
calls = Table(
    "audit_calls",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("request", Text, nullable=False, index=True),
    Column("row", Text, nullable=False),
)
terms = Table(
    "audit_terms",
    metadata,
    Column("term", BigInteger, primary_key=True, autoincrement=False),
    Column("key", BigInteger, primary_key=True, autoincrement=False),
)
counts = Table(
    "audit_counts",
    metadata,
    Column("day", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("bucket", Integer, primary_key=True, autoincrement=False),
    Column("calls", BigInteger, nullable=False),
)

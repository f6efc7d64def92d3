"""The connection to the archive's database. Its work is done on threads, so no approval waits for it."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from flows.audit import tables
from flows.audit.errors import ArchiveDown, ArchiveError
from flows.text import one_line
from flows.threads import NotStarted, Raised, Threads

T = TypeVar("T")
_SECONDS = 30
_MIGRATION_LOCK = 0x617070726F76  # Any number that other users of the database are unlikely to pick.
_FOR_POSTGRESQL = {"connect_timeout": "5", "tcp_user_timeout": "20000", "keepalives_idle": "10"}


def parse_url(text: str) -> URL:
    """Raises ValueError, which never quotes the URL."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ValueError("it is not a URL. Percent-encode any / # ? @ in the password") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        if "@" in (url.host or ""):
            raise ValueError("percent-encode the @ in its password, as %40")
        return url.set(drivername="postgresql+psycopg", query={**_FOR_POSTGRESQL, **url.query})
    if url.drivername != "sqlite" or url.host or url.database in (None, "", ":memory:"):
        raise ValueError("it must be postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE")
    return url.update_query_dict({"timeout": "20"})


class Database:
    def __init__(self, url: str) -> None:
        # Without `hide_parameters`, an error would put the entries into the log.
        parsed = parse_url(url)
        unprepared = {} if parsed.drivername == "sqlite" else {"prepare_threshold": None}  # For PgBouncer.
        self._engine = create_engine(
            parsed, hide_parameters=True, pool_pre_ping=True, pool_size=2, connect_args=unprepared
        )
        self._threads, self._is_migrated = Threads(), False
        event.listen(self._engine, "begin", _set_up)

    async def run(self, work: Callable[[Connection], T]) -> T:
        """In one transaction. Raises ArchiveError."""

        def in_a_transaction() -> T:
            if not self._is_migrated:
                with self._engine.begin() as connection:
                    _migrate(connection)
                self._is_migrated = True
            with self._engine.begin() as connection:
                return work(connection)

        try:
            result: T = await self._threads.call(in_a_transaction, _SECONDS)
        except (TimeoutError, NotStarted):
            cause = f"no answer within {_SECONDS} seconds"
        except Raised as raised:
            if not isinstance(raised.error, SQLAlchemyError):
                raise raised.error from None
            cause = one_line(str(getattr(raised.error, "orig", raised.error)).partition("\n")[0], 200)
        else:
            return result
        raise ArchiveDown(f"The archive cannot be used ({cause}). Check APPROVAL_BOT_ARCHIVE_URL and its database.")

    def close(self) -> None:
        self._engine.dispose()


def _set_up(connection: Connection) -> None:
    """For each transaction, because behind PgBouncer a connection is shared with others."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA secure_delete = ON")  # What is erased must not stay in the file.
    else:  # A replica that freezes in the middle of a write must not keep the others out.
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{_SECONDS}s'")


def _version(connection: Connection) -> str | None:
    is_made = inspect(connection).has_table("audit_version")
    return connection.exec_driver_sql("SELECT version_num FROM audit_version").scalar() if is_made else None


def _migrate(connection: Connection) -> None:
    if (version := _version(connection)) == tables.REVISION:
        return
    if version and int(version) > int(tables.REVISION):
        raise ArchiveError("A later release has changed the archive's tables. Upgrade teams-approval-bot.")
    from alembic import command, config

    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(settings, "head")

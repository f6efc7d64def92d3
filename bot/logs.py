"""Structured logs. They carry IDs and statuses, and never arguments, messages or secrets."""

import logging
import sys

import structlog

from flows.audit.entries import Entry

_LOGGED = ("run", "request", "tool", "status", "verdict", "by_id", "job")
_GRAVE = ("job_set_aside", "delivery_failed")
log = structlog.get_logger()


def configure(json: bool, level: int = logging.INFO) -> None:
    plain = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso" if json else "%H:%M:%S", utc=json),
            *([structlog.processors.format_exc_info, structlog.processors.JSONRenderer()] if json else [plain]),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    for chatty in "mcp", "httpx2", "msal":  # Their messages can hold a URL with a secret in it.
        logging.getLogger(chatty).setLevel(logging.CRITICAL)


def log_entry(entry: Entry) -> None:
    fields = {key: entry[key] for key in _LOGGED if key in entry}
    if entry["event"] in _GRAVE:
        log.error(entry["event"], cause=entry.get("detail"), **fields)
    elif entry["event"] == "fact_unsteady":
        remedy = "It is treated like a number. Give it pin: false under show, or pin: true if it must not change."
        log.warning(entry["event"], facts=entry["names"], remedy=remedy, **fields)
    else:
        log.info(entry["event"], **fields)

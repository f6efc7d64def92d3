"""The fixed limits. docs/guarantees.md lists them for users."""

ACTIVITY_BYTES = 256 * 1024
ARGUMENT_CHARS = 256 * 1024
NESTING = 32
NUMBER_DIGITS = 60
CALLS_IN_A_TURN = 50
COMMENT_CHARS = 500
QUESTIONS = 20  # To the requester, about one request.
CHECKLIST_ROWS = 50
PEOPLE_FROM_ENTRA = 500  # Who each get a card of their own.
DAYS_AWAY = 366
MESSAGE_CHARS = 15_000
RESULT_CHARS = 32_000
RELAYED_RESULT_CHARS = 1024 * 1024  # Of an MCP server's result, which the gateway passes on as it is.
REPEAT_SECONDS, UNCOLLECTED_REPEAT_SECONDS = 60, 3600  # For how long after its end a gateway's call takes a repeat.
HISTORY_RUNS = 20
HISTORY_CHARS = 64_000
FLOW_BYTES = 1024 * 1024
FLOW_VALUES = 50_000
TRIES_OF_A_SAFE_CALL = 3
STEPS_AT_ONCE = 256  # On one replica: so many model calls, and so many tools.
THREADS_FOR_A_FUNCTION = 64
LOOKED_UP_ITEMS = 50_000
RECHECK_SECONDS = 240  # How often a function that names reviewers is asked again, for a request that waits.
LOOK_UP_PATIENCE_SECONDS = 86400  # How long failing look-ups delay an approved call before it ends.

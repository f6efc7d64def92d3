"""Tells from a Python tool's exception whether a request of its may have arrived, with only the answer lost.

Libraries are known by the names of their exceptions, so that none of them has to be installed.
"""

import socket
import ssl

# No connection was made, so nothing was sent: in requests and urllib3, httpx, aiohttp and smtplib.
_NEVER_CONNECTED = {
    "ConnectTimeout", "ConnectTimeoutError", "NewConnectionError", "ConnectError", "PoolTimeout",
    "ClientConnectorError", "ConnectionTimeoutError", "SMTPConnectError",
}  # fmt: skip
_BROKEN_OFF = {
    "ConnectionResetError", "ConnectionAbortedError", "BrokenPipeError", "SSLEOFError", "IncompleteRead",
    "IncompleteReadError", "ProtocolError", "ReadError", "WriteError", "ClientOSError", "ClientPayloadError",
    "ServerDisconnectedError", "SMTPServerDisconnected",
}  # fmt: skip
_NOT_REACHED = (ConnectionRefusedError, socket.gaierror, ssl.SSLCertVerificationError)


def lost_an_answer(error: BaseException) -> bool:
    """Whether it is a time-out or a dropped connection, or arose from one."""
    seen: set[int] = set()
    todo = [(error, False)]
    while todo:
        error, while_connecting = todo.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))
        names, causes = {kind.__name__ for kind in type(error).__mro__}, _causes(error)
        if names & _NEVER_CONNECTED:
            while_connecting = True
        elif isinstance(error, _NOT_REACHED) or (while_connecting and _is_from_the_socket(error)):
            while_connecting = False  # This explains the failure to connect. What lies behind it is an earlier try.
        elif (
            names & _BROKEN_OFF
            or any("Timeout" in name for name in names)
            or ("ConnectionError" in names and not causes)
        ):
            return True
        todo += [(cause, while_connecting) for cause in causes]
    return False


def _is_from_the_socket(error: BaseException) -> bool:
    return isinstance(error, OSError) and type(error).__module__ in ("builtins", "ssl")


def _causes(error: BaseException) -> list[BaseException]:
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    found = (error.__cause__, error.__context__, *error.args, *members)
    return [each for each in found if isinstance(each, BaseException)]

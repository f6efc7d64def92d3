"""An HTTP request as a tool, declared in the flow."""

import io
import re
from collections.abc import Set
from urllib.parse import quote

import aiohttp
from yarl import URL

from flows import limits, values
from flows.actions.base import BadCall, Context, NoAnswer, Offer, Performer, Place, Schema, Unavailable
from flows.actions.body import ARGUMENT, filled, names_in
from flows.actions.errors import NotSent
from flows.actions.results import failed, ran
from flows.actions.schemas import Parameters, declared_properties, dereferenced, types_of
from flows.actions.tokens import Tokens
from flows.config.errors import Mistake
from flows.config.references import References
from flows.config.schema import HttpSpec, Performed
from flows.core.model import files
from flows.core.model.evaluation import Traits
from flows.core.model.run import Outcome
from flows.text import nearest, one_line

_NAMES = (["string"], ["string", "null"])
_NO_CONNECTION = 0  # In place of a status, where trying again would not help.
_MOST_BYTES = 8 * limits.RESULT_CHARS


def expand_endpoint(url: str, headers: dict[str, str], references: References, *at: str) -> tuple[str, dict[str, str]]:
    """Fill in the environment, and check the result without repeating it."""
    url = references.expand(url, *at, "url")
    try:
        parsed = URL(url)
        usable = parsed.scheme in ("http", "https") and bool(parsed.host)
    except ValueError:
        usable = False
    if not usable:
        raise Mistake("this is not a URL. Start it with https:// or http://.", *at, "url")
    headers = {name: references.expand(value, *at, "headers", name) for name, value in headers.items()}
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not value.isprintable():
            raise Mistake("this cannot be sent as a header. Remove spaces and line breaks.", *at, "headers", name)
    return url, headers


class HttpTool(Performer):
    kind, section, selector = "http", "tools", "http"
    can_take_turns = is_a_tool = True
    traits = Traits(shows_target=True)

    def __init__(self, key: str, spec: Performed, place: Place) -> None:
        super().__init__(key, spec, place)
        (http, schema), references = self.request(), place.references
        self.parameters = Parameters(schema)
        self.file_args = dict.fromkeys(getattr(spec, "files", None) or (), "bytes")
        self.offer = Offer(key, self.spec.description or "", self.parameters.schema)
        self._method, self._references, self._body = http.method, references, http.body
        url, self._headers = expand_endpoint(http.url, http.headers, references, "http")
        self._url = URL(url)
        self.tokens = Tokens(http.auth, self._url, self._headers, references, self.selector) if http.auth else None
        self.target = f"{http.method} {http.url}"
        self.binding = values.digest(str(self._url.origin()), self._url.path, *filter(None, [http.body]), length=12)
        self._in_path = ARGUMENT.findall(self._url.path)
        in_query = [name for value in self._url.query.values() for name in ARGUMENT.findall(value)]
        self._in_url = [*self._in_path, *in_query]
        if ARGUMENT.findall(http.url) != self._in_url:
            raise Mistake("an argument can only go in the path, or in a value of the query.", "http", "url")
        properties = declared_properties(self.parameters.schema)
        for argument in self._in_url:
            if argument not in properties:
                raise Mistake(
                    f'"{argument}" is not among the parameters. {nearest(argument, properties)}', "http", "url"
                )

        if self._body is not None:
            self._check_body(properties.keys())
        for name in self.file_args:
            own = dereferenced(properties.get(name), self.parameters.schema)
            if types_of(dereferenced(own.get("items", own), self.parameters.schema)) not in _NAMES:
                raise Mistake(f'add "{name}" to the parameters, as a string or a list of strings.', "files")
            if self._rest_in_query or name in self._in_url:
                raise Mistake("a file goes in the body of a POST, PUT or PATCH, and not in the URL.", "files")
        if self.file_args and "content-type" in map(str.lower, self._headers):
            raise Mistake("with files the body is multipart/form-data. Remove Content-Type.", "http", "headers")

    def _check_body(self, arguments: Set[str]) -> None:
        if self._rest_in_query or self.file_args:
            raise Mistake("a body goes with POST, PUT or PATCH, and not with files. Remove it.", "http", "body")
        if (text := values.dumps(self._body)) and ("${" in text or re.search(r'\{\w+\}[^"]*":', text)):
            raise Mistake("only its values are filled in, and only with arguments, like {name}.", "http", "body")
        used = {*names_in(self._body), *self._in_url}
        for name in sorted(used - arguments):
            raise Mistake(f'"{name}" is not among the parameters. {nearest(name, arguments)}', "http", "body")
        for name in sorted(arguments - used):
            raise Mistake(
                f"the argument {name} would be approved, and never sent. Use it as {{{name}}}.", "http", "body"
            )

    def request(self) -> tuple[HttpSpec, Schema | None]:
        """What to send, and the schema of its arguments."""
        return self.spec.http, self.spec.parameters

    async def validate(self, args: values.Args) -> values.Args:
        args = await super().validate(args)
        for name in self._in_path:
            value = args.get(name)
            if value is None or isinstance(value, dict | list) or values.spelled(value) in ("", ".", ".."):
                raise BadCall(
                    f"{name}: it goes in the URL's path, so it must be text or a number, and not . or ..", (name,)
                )
        for text in self._url.query.values():  # Leaving out a filter could widen what the request reaches.
            for name in ARGUMENT.findall(text):
                if not _query_values(args.get(name)) and (args.get(name) is not None or text != f"{{{name}}}"):
                    raise BadCall(f"{name}: it is part of the URL's query, so it needs a value", (name,))
        for name in (name for name in names_in(self._body, in_longer_texts=True) if args.get(name) is None):
            raise BadCall(f"{name}: it is part of a text in the body, so it needs a value", (name,))
        for name in sorted(self._rest(args).keys() - {*names_in(self._body)}) if self._body is not None else ():
            raise BadCall(f"{one_line(name, 60)}: the request's body has no place for this", (name,))
        if self._rest_in_query and (fixed := self._rest(args).keys() & self._url.query.keys()):
            raise BadCall(f"{min(fixed)}: the flow sets this itself", tuple(fixed))
        return args

    @property
    def _rest_in_query(self) -> bool:
        return self._method in ("GET", "DELETE")

    def _rest(self, args: values.Args) -> values.Args:
        """The arguments that the URL does not name."""
        return {name: value for name, value in args.items() if name not in self._in_url}

    def _address(self, args: values.Args) -> URL:
        path = re.sub(r"%7B(\w+)%7D", lambda name: quote(values.spelled(args[name[1]]), safe=""), self._url.raw_path)
        url = self._url.with_path(path, encoded=True, keep_query=True)
        if self._in_url != self._in_path:
            url = url.with_query([(key, each) for key, text in url.query.items() for each in _filled(text, args)])
        rest = self._rest(args) if self._rest_in_query else {}
        return url.extend_query([(name, each) for name, value in rest.items() for each in _query_values(value)])

    def _form(self, args: values.Args, context: Context) -> aiohttp.Payload:
        form = aiohttp.FormData(default_to_multipart=True, quote_fields=False)  # As a browser sends names.
        for name, value in self._rest(args).items():
            for file in files.listed(value) if name in self.file_args else ():
                content = io.BytesIO(context.contents[file["sha256"]])
                form.add_field(name, content, content_type=file["type"], filename=re.sub(r"[/\\]", "_", file["name"]))
            for text in () if name in self.file_args else _query_values(value):
                form.add_field(one_line(name), text)
        return form()

    async def perform(self, args: values.Args, context: Context) -> Outcome:
        status, text = await self._send(args, context, token := await self._token())
        if self.tokens and status == 401:  # It may have been revoked since it was fetched.
            self.tokens.forget()
            if (fresh := await self._token()) != token:
                status, text = await self._send(args, context, fresh)
        return self._outcome(status, self.tokens.scrub(text) if self.tokens else text, context)

    async def _token(self) -> dict[str, str]:
        try:
            return await self.tokens.header() if self.tokens else {}
        except Unavailable as error:
            raise NotSent(str(error)) from None

    async def _send(self, args: values.Args, context: Context, token: dict[str, str]) -> tuple[int, str]:
        url, body = self._address(args), self._form(args, context) if self.file_args else None
        headers = {**self._headers, "Idempotency-Key": context.idempotency_key, **token}
        if not (self._rest_in_query or self.file_args):
            content = self._rest(args) if self._body is None else filled(self._body, args)
            body = aiohttp.BytesPayload(values.dumps(content).encode(), content_type="application/json")
        try:
            async with (
                self.in_time(),
                aiohttp.ClientSession(middlewares=[_no_resend], timeout=aiohttp.ClientTimeout()) as session,
                session.request(self._method, url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                return response.status, self._references.scrub(_respelled(await _start_of_body(response)))
        except aiohttp.ClientSSLError as error:
            return _NO_CONNECTION, f"could not connect to its server ({error.os_error.strerror})"
        except aiohttp.ClientConnectorError as error:
            raise NotSent(f"could not connect to its server ({type(error.os_error).__name__})") from None
        except aiohttp.ClientError as error:
            raise NoAnswer(f"its server's answer broke off ({type(error).__name__})") from None

    def _outcome(self, status: int, text: str, context: Context) -> Outcome:
        if status == _NO_CONNECTION:
            return failed(text)
        if status >= 500:
            raise NoAnswer(f"its server answered {status}")
        if status == 303:  # "See other" usually means that it was done.
            raise NoAnswer("its server answered with a redirect, which is not followed")
        if context.is_an_undo and (self._method, status) == ("DELETE", 404):
            return ran("It was gone already.")
        if status >= 300:
            return failed(f"its server answered {status} {one_line(text, 500)}".strip())
        try:
            return ran(values.loads(text))
        except (ValueError, ArithmeticError, RecursionError):
            return ran(text)


def _query_values(value: object) -> list[str]:
    """A list repeats its key, and a value that is not set leaves it out."""
    return [values.spelled(each) for each in (value if isinstance(value, list) else [value]) if each is not None]


def _filled(text: str, args: values.Args) -> list[str]:
    if whole := ARGUMENT.fullmatch(text):
        return _query_values(args.get(whole[1]))
    return [ARGUMENT.sub(lambda name: ",".join(_query_values(args.get(name[1]))), text)]


async def _no_resend(request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Left to see a dropped connection, aiohttp would send a PUT or DELETE a second time."""
    try:
        return await handler(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientConnectionError, OSError):
        raise NoAnswer("the connection dropped before its server answered") from None


async def _start_of_body(response: aiohttp.ClientResponse) -> str:
    body = bytearray()
    while len(body) < _MOST_BYTES and (chunk := await response.content.readany()):
        body += chunk
    return body.decode(errors="replace")


def _respelled(text: str) -> str:
    """JSON has many spellings of a secret, such as \\/ for a slash. Only ours is looked for."""
    try:
        return values.dumps(values.loads(text))
    except (ValueError, ArithmeticError, RecursionError):
        return text

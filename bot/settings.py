"""Settings, from the environment or `.env`."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from dotenv.parser import parse_stream
from dotenv.variables import Variable, parse_variables
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict
from yarl import URL

from flows import limits
from flows.config.errors import Fault, Faults, Mistake, read_text
from flows.text import nearest

if TYPE_CHECKING:
    from flows.loading.flow import Flow

NO_PUBLIC_URL = "it is not set, and reviewers open the flow's attachments there. Set it to https://HOST."
_PREFIX = "APPROVAL_BOT_"
_REDIS_SCHEMES = ("redis", "rediss", "unix", "redis+cluster", "rediss+cluster")
_APP_TYPES = {"singletenant": "SingleTenant", "userassignedmsi": "UserAssignedMSI"}
SHORTEST_AUDIT_KEY = 16
GUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def _app_type(value: str) -> str:
    if value.lower() not in _APP_TYPES:
        raise ValueError("it must be SingleTenant or UserAssignedMSI. Multi-tenant bots can no longer be created")
    return _APP_TYPES[value.lower()]


def _redis_url(value: str) -> str:
    if value:
        from flows.store.store import check_url

        if value.partition("://")[0] not in _REDIS_SCHEMES:
            raise ValueError(f"it must start with {'://, '.join(_REDIS_SCHEMES[:-1])}:// or {_REDIS_SCHEMES[-1]}://")
        try:
            check_url(value)
        except (ValueError, TypeError):  # The message could quote the password.
            raise ValueError("its port or an option is not valid. Percent-encode any / # ? @ in the password") from None
    return value


def _archive_url(value: str) -> str:
    if value:
        from flows.audit.database import parse_url

        parse_url(value)
    return value


def _console_uri(value: str) -> str:
    if value and not re.fullmatch(rf"api://[A-Za-z0-9.:-]+/{GUID}", value, re.IGNORECASE):
        raise ValueError("it must be api://HOST/CLIENT_ID, the Application ID URI of the console's app registration")
    return value


def _certificate(path: str) -> str:
    if path:
        from bot.auth.certificate import read_certificate

        read_certificate(path)
    return path


def _files_url(value: str) -> str:
    if value and not re.fullmatch(r"file:///.+|(az|s3)://[^/?#]+(/[^?#]*)?", value):
        raise ValueError("it must be file:///FOLDER, az://CONTAINER or s3://BUCKET")
    return value


def _public_url(value: str) -> str:
    if value and not re.fullmatch(
        r"(https://[\w.-]+|http://(127\.0\.0\.1|localhost))(:[0-9]{1,5})?/?", value, re.ASCII
    ):
        raise ValueError("it must be https://HOST, with no path: where people reach the bot")
    return value.rstrip("/").lower()


def _web_url(value: str) -> str:
    if value and not (value.startswith(("http://", "https://")) and URL(value).host):
        raise ValueError("it must be a URL that starts with https:// or http://")
    return value


def _namespace(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.:-]{1,64}", value):
        raise ValueError("use up to 64 letters, digits and _ . : -")
    return value


def _token(value: str) -> str:
    if not re.fullmatch(r"[!-~]*", value):
        raise ValueError("it has a space, a curly quote or another character that no key has. Paste it again")
    return value


def _guid(value: str) -> str:
    if value and not re.fullmatch(GUID, value, re.IGNORECASE):
        raise ValueError("it must be a GUID, like 11111111-2222-4333-8444-555555555555")
    return value.lower()


Guid = Annotated[str, AfterValidator(_guid)]
WebUrl = Annotated[str, AfterValidator(_web_url)]
Token = Annotated[str, AfterValidator(_token)]
Id = Annotated[Token, AfterValidator(str.lower)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True, allow_inf_nan=False)

    app_id: Id = Field("", alias="MicrosoftAppId")
    app_password: Token = Field("", alias="MicrosoftAppPassword", repr=False)
    app_certificate: Annotated[str, AfterValidator(_certificate)] = Field("", alias="APPROVAL_BOT_APP_CERTIFICATE")
    tenant: Id = Field("", alias="MicrosoftAppTenantId")
    app_type: Annotated[Literal["SingleTenant", "UserAssignedMSI"], BeforeValidator(_app_type)] = Field(
        "SingleTenant", alias="MicrosoftAppType"
    )
    openai_key: Token = Field("", alias="OPENAI_API_KEY", repr=False)
    openai_url: WebUrl = Field("", alias="OPENAI_BASE_URL")
    openai_model: str = Field("gpt-6.1-terra", alias="OPENAI_MODEL")
    model_api: Annotated[Literal["responses", "chat"], BeforeValidator(lambda name: name.strip().lower())] | None = (
        Field(None, alias="APPROVAL_BOT_MODEL_API")
    )
    redis_url: Annotated[str, AfterValidator(_redis_url)] = Field("", alias="REDIS_URL", repr=False)
    namespace: Annotated[str, AfterValidator(_namespace)] = Field("approvals", alias="APPROVAL_BOT_NAMESPACE")
    redis_replicas: int = Field(0, ge=0, alias="APPROVAL_BOT_REDIS_REPLICAS")
    lease_seconds: float = Field(30, ge=0.5, le=3600, alias="APPROVAL_BOT_LEASE_SECONDS")
    send_rate: int = Field(50, ge=0, alias="APPROVAL_BOT_SEND_RATE")
    audit_key: str = Field("", alias="APPROVAL_BOT_AUDIT_KEY", repr=False)
    audit_old_keys: str = Field("", alias="APPROVAL_BOT_AUDIT_OLD_KEYS", repr=False)
    archive_url: Annotated[str, AfterValidator(_archive_url)] = Field("", alias="APPROVAL_BOT_ARCHIVE_URL", repr=False)
    console_uri: Annotated[str, AfterValidator(_console_uri)] = Field("", alias="APPROVAL_BOT_CONSOLE_APP_URI")
    api_client_id: Guid = Field("", alias="APPROVAL_BOT_API_CLIENT_ID")
    teams_app_id: Guid = Field("", alias="APPROVAL_BOT_TEAMS_APP_ID")
    files_url: Annotated[str, AfterValidator(_files_url)] = Field("", alias="APPROVAL_BOT_FILES_URL")
    public_url: Annotated[str, AfterValidator(_public_url)] = Field("", alias="APPROVAL_BOT_PUBLIC_URL")
    messages_per_minute: int = Field(120, ge=1, alias="APPROVAL_BOT_MESSAGES_PER_MINUTE")
    open_requests: int = Field(250, ge=1, alias="APPROVAL_BOT_OPEN_REQUESTS")
    model_timeout: float = Field(120, gt=0, le=3600, alias="APPROVAL_BOT_MODEL_TIMEOUT")
    openid_url: WebUrl = Field("", alias="APPROVAL_BOT_OPENID_URL")
    graph_url: WebUrl = Field("", alias="APPROVAL_BOT_GRAPH_URL")
    api_url: WebUrl = Field("http://127.0.0.1:3978", alias="APPROVAL_BOT_URL")
    api_key: Token = Field("", alias="APPROVAL_BOT_KEY", repr=False)

    _places: dict[str, tuple[str, int]] = PrivateAttr(default_factory=dict)

    @property
    def has_model(self) -> bool:
        return bool(self.openai_key or self.openai_url)

    @property
    def audit_keys(self) -> list[str]:
        old = filter(None, map(str.strip, self.audit_old_keys.split(",")))
        return [self.audit_key, *old] if self.audit_key else []

    @property
    def signs_in_with_a_secret(self) -> bool:
        return self.app_type == "SingleTenant" and not self.app_certificate

    def fault(self, name: str, message: str) -> Fault:
        return _fault(self._places, name, message)

    def missing_credentials(self) -> Iterator[Fault]:
        if not self.app_id:
            yield self.fault("MicrosoftAppId", "it is not set. Copy it from the Azure Bot's Configuration page.")
        if not self.tenant:
            yield self.fault("MicrosoftAppTenantId", "it is not set. Copy it from the Azure Bot's Configuration page.")
        if self.app_certificate and self.app_type != "SingleTenant":
            yield self.fault("APPROVAL_BOT_APP_CERTIFICATE", "a managed identity needs none. Remove it.")
        if self.signs_in_with_a_secret and not self.app_password:
            remedy = "Set the app's client secret, APPROVAL_BOT_APP_CERTIFICATE, or MicrosoftAppType=UserAssignedMSI."
            yield self.fault("MicrosoftAppPassword", f"it is not set. {remedy}")

    def missing_for_serving(self, flow: "Flow") -> Iterator[Fault]:
        yield from self.missing_credentials()
        if not self.redis_url:
            yield self.fault("REDIS_URL", "it is not set. Point it at a Redis with an append-only file.")
        if len(self.audit_key) < SHORTEST_AUDIT_KEY:
            cause = f"it has fewer than {SHORTEST_AUDIT_KEY} characters" if self.audit_key else "it is not set"
            yield self.fault(
                "APPROVAL_BOT_AUDIT_KEY", f"{cause}. Make one with openssl rand -hex 32, and keep it safe."
            )
        if self.console_uri and not self.archive_url:
            yield self.fault("APPROVAL_BOT_ARCHIVE_URL", "it is not set, and the console reads the archive. Set it.")
        if flow.spec.attachments and not self.files_url:
            yield self.fault("APPROVAL_BOT_FILES_URL", "it is not set, and the flow has attachments. Name their store.")
        if flow.spec.attachments and not self.public_url:
            yield self.fault("APPROVAL_BOT_PUBLIC_URL", NO_PUBLIC_URL)
        needed = {"APPROVAL_BOT_API_CLIENT_ID": self.api_client_id, "APPROVAL_BOT_PUBLIC_URL": self.public_url}
        for name in (name for name, value in needed.items() if flow.has_sign_in and not value):
            yield self.fault(name, "it is not set, and a caller of the flow signs in. docs/sign-in.md has the steps.")
        if flow.has_agent and not self.has_model:
            yield self.fault("OPENAI_API_KEY", "it is not set, and the flow has an agent. Set it, or OPENAI_BASE_URL.")


def _fault(places: dict[str, tuple[str, int]], name: str, message: str) -> Fault:
    return Fault(*places.get(name.upper(), ("environment", 0)), f"{name}: {message}")


def load_settings(*folders: Path) -> Settings:
    """Raises Faults. Each folder's `.env` goes into the environment, where flows and tools read it too."""
    places: dict[str, tuple[str, int]] = {}
    faults: list[Fault] = []
    for path in dict.fromkeys(Path(os.path.relpath(folder / ".env")) for folder in folders):
        if path.is_file():
            faults += _load_env_file(path, places)
    known = [field.alias or "" for field in Settings.model_fields.values()]
    for name in os.environ:
        # Kubernetes adds its own variables for a service called approval-bot.
        ours = name.upper().startswith(_PREFIX) and not name.upper().startswith(
            (_PREFIX + "PORT", _PREFIX + "SERVICE_")
        )
        if ours and name.upper() not in known:
            faults.append(_fault(places, name, f"there is no such setting. {nearest(name.upper(), known)}"))
    try:
        settings = Settings()
    except ValidationError as error:
        for problem in error.errors():
            cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
            faults.append(_fault(places, str(problem["loc"][0]), f"{cause}."))
    if faults:
        raise Faults(faults)
    settings._places = places
    return settings


def _load_env_file(path: Path, places: dict[str, tuple[str, int]]) -> Iterator[Fault]:
    try:
        text = read_text(path, limits.FLOW_BYTES)
    except Mistake as mistake:
        yield Fault(str(path), 0, str(mistake))
        return
    taken = {name.upper() for name, value in os.environ.items() if value}  # The environment wins, in any letter case.
    for binding in parse_stream(io.StringIO(text)):
        raw = binding.original.string
        line = binding.original.line + raw[: len(raw) - len(raw.lstrip())].count("\n")
        name, value = binding.key, binding.value
        if binding.error or (
            name and (value is None or "\0" in value or not re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII))
        ):
            yield Fault(str(path), line, "this is not NAME=value. Correct it, or start the line with #.")
        elif name and value and name.upper() not in taken:
            if not raw.partition("=")[2].lstrip().startswith("'"):  # As in a shell, these keep ${NAME} as it is.
                parts = list(parse_variables(value))
                for part in parts:
                    if isinstance(part, Variable) and part.default is None and part.name not in os.environ:
                        remedy = "Set it above this line, or put the value in single quotes"
                        yield Fault(str(path), line, f"{name} uses ${{{part.name}}}, which is not set. {remedy}.")
                value = "".join(part.resolve(os.environ) for part in parts)
            if name.upper() in places and os.environ.get(name) != value:
                yield Fault(str(path), line, f"{name} is set twice, first on line {places[name.upper()][1]}. Keep one.")
            elif value.startswith(("\u201c", "\u2018")):
                yield Fault(str(path), line, f"{name} is in curly quotes. Use straight ones, or none.")
            os.environ[name], places[name.upper()] = value, (str(path), line)

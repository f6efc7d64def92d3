"""What every stored record shares."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from flows import values

# Records are stored without the fields that hold their default, so a default is part of the format.
FORMAT = 3

# Kept as JSON text inside the record, because pydantic would turn an exact number into a float or a string.
# A new one goes through that text too, so that Decimal("80") is 80 on the replica that wrote it, as on any other.
Exact = Annotated[
    dict[str, Any],
    BeforeValidator(lambda value: values.loads(value if isinstance(value, str) else values.dumps(value))),
    PlainSerializer(values.dumps, when_used="json"),
]


class Record(BaseModel):
    # A field that this release does not know was written by a later one. Dropping it could change what runs.
    # A field's alias is the name under which it is stored.
    model_config = ConfigDict(extra="forbid", validate_by_name=True, serialize_by_alias=True)


class Frozen(Record):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

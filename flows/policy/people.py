"""Whom a call's values name: for `concerns` and `of`, and to choose a table's row."""

from decimal import Decimal

from flows import limits, values
from flows.config.scalars import is_address
from flows.config.table import Row
from flows.loading.flow import Group
from flows.messages import reasons
from flows.policy.errors import Denied
from flows.policy.totals import comparable


def addresses_at(path: str, scope: values.Args) -> list[str]:
    """Raises Denied."""
    found = values.at(scope, path)
    addresses = comparable(found if isinstance(found, list) else [found])
    assert isinstance(addresses, list)
    if len(addresses) > limits.PEOPLE_CONCERNED or not all(map(is_address, addresses)):
        raise Denied(reasons.NOT_PEOPLE.format(path=path, most=limits.PEOPLE_CONCERNED))
    return addresses


def row_for(group: Group, scope: values.Args) -> Row | None:
    """Raises Denied."""
    assert group.table
    key = []
    for path in group.match:
        if isinstance(value := values.at(scope, path), dict | list | None) or not comparable(value):
            raise Denied(reasons.NOT_FOR_A_TABLE.format(path=path, kind="set, to one value", file=group.table.file))
        key.append(str(comparable(value)))
    amount = values.at(scope, group.amount) if group.amount else 0
    if type(amount) not in (int, Decimal) or amount < 0:
        raise Denied(reasons.NOT_FOR_A_TABLE.format(path=group.amount, kind="a number from 0", file=group.table.file))
    return group.table.row_for(tuple(key), Decimal(amount))

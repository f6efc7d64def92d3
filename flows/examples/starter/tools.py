"""The agent's tools: plain functions. Their type hints and docstrings are what the model sees."""

from decimal import Decimal
from pathlib import Path

ORDERS = {"1042": ("Dana Swope", Decimal("120.00")), "1043": ("Omar Haddad", Decimal("64.50"))}


def look_up_order(order_id: str) -> dict[str, object]:
    """Find an order's customer and total."""
    if order_id not in ORDERS:
        raise LookupError(f"There is no order {order_id}")
    customer, total = ORDERS[order_id]
    return {"customer": customer, "total": total}


def issue_refund(order_id: str, amount: Decimal, idempotency_key: str) -> dict[str, str]:
    """Refund part or all of an order."""
    if order_id not in ORDERS or not 0 < amount <= ORDERS[order_id][1]:
        raise ValueError(f"{amount} cannot be refunded on order {order_id}")
    # Call your payment provider here, and pass it the key. The bot fills that in, and the model never sees it.
    Path("refunds").mkdir(exist_ok=True)
    Path("refunds", f"{idempotency_key}.txt").write_text(f"{amount} on order {order_id}\n", encoding="utf-8")
    return {"reference": idempotency_key}

"""Programs that ask through the gateway and the API, and retry all that gets no answer."""

import asyncio
import json
import time

from tests.support.issuer import token_of
from tests.support.mcp_agents import bare_call, result_in

KEY = "the-key-of-the-agent"


async def through_the_gateway(workload, case, dice):
    is_signed_in = case.tool == "pay_signed_in"

    async def call(name, args, person=case.owner):
        key = token_of(person) if is_signed_in else KEY
        result = result_in((await workload.until_taken("mcp", *bare_call(key, name, args), dice)).text)
        return result.get("structuredContent") or {"status": "ran" if "Paid." in str(result) else str(result)}

    async def withdraw():
        while not (case.was_asked or case.told):
            await asyncio.sleep(0.1)
        if not case.told and "request_id" in (told := await call(case.tool, case.args)):
            answer = await call("withdraw_request", {"request_id": told["request_id"]})
            case.cancelled_at = time.time() if answer["status"] == "cancelled" else case.cancelled_at

    async def wait():
        told, *repeats = await asyncio.gather(*(call(case.tool, case.args) for _ in range(dice.choice([1, 2]))))
        workload.duplicates += len(repeats)
        while told["status"] == "waiting":
            if is_signed_in:
                answer = await call("wait_for_approval", {"request_id": told["request_id"]}, workload.site.lee)
                case.was_seen_by_a_stranger |= "no request with that" not in answer["status"]
            told = await call("wait_for_approval", {"request_id": told["request_id"]})
        case.told = told["status"]

    await asyncio.gather(wait(), *([withdraw()] if case.cancels else []))


async def through_the_api(workload, case, dice):
    def send(path, body):
        headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": case.name}
        return workload.until_taken(f"v1/requests{path}", body, headers, dice)

    email = case.owner and case.owner.email
    request = (await send("", {"action": case.tool, "args": case.args, "requester": email})).json
    path = f"/{request['id']}"
    if case.cancels:
        await asyncio.sleep(dice.uniform(0, 1))
        case.cancelled_at = time.time() if (await send(f"{path}/cancel", {})).status == 200 else case.cancelled_at
    while (status := (await send(f"{path}?wait=3", None)).json["status"]) in ("pending", "approved", "claimed"):
        if status == "claimed":  # The answer to its claim was lost, so it must not pay.
            await send(f"{path}/result", {"ok": False})
        for claim in await asyncio.gather(*(send(f"{path}/claim", {}) for _ in range(2 * (status == "approved")))):
            if claim.status == 200:
                approvers = [each["by"] for each in claim.json["decisions"]]
                tried = {**claim.json["args"], "began": time.time(), "at": time.time(), "approvers": approvers}
                with workload.site.settings["LEDGER"].open("a") as ledger:
                    ledger.write(json.dumps(tried) + "\n")
                await send(f"{path}/result", {"ok": True})
    case.told = {"done": "ran"}.get(status, status)

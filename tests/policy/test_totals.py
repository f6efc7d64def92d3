"""What a call adds to a total, and under which key."""

import pytest

from flows.core.model.people import Person

LIMITED = "[{when: totals.today > 100, do: deny}, {do: log}]"


def total(per):
    return f"totals: {{today: {{sum: args.amount, per: {per}, within: 1d}}}},"


@pytest.mark.parametrize(("before", "amount", "do"), [(60, 40, "log"), (60, 41, "deny"), (101, -50, "deny")])
def test_a_total_includes_this_call_and_a_negative_amount_makes_no_room(evaluated, before, amount, do):
    assert evaluated(LIMITED, amount, total("args.payee"), before=before).rule.do == do


def test_case_spaces_and_invisible_characters_make_no_other_key(evaluated):
    def key(payee):
        return evaluated(LIMITED, 1, total("args.payee"), payee=payee).total_entries["today"].key

    assert key("Globex") == key(" GLOBEX") == key("glo\u200dbex") != key("Initech")


@pytest.mark.parametrize("payee", [" ", "\u200b"])
def test_a_blank_key_denies(evaluated, payee):
    assert "has no value" in evaluated(LIMITED, 1, total("args.payee"), payee=payee).rule.reason


def test_a_requesters_total_also_counts_what_they_asked_for_before_they_were_met(evaluated):
    unmet = evaluated(LIMITED, 1, total("requester.id"), requester=Person.named_by("alex@x.io"))
    assert evaluated(LIMITED, 1, total("requester.id")).total_entries["today"].also == (
        unmet.total_entries["today"].key,
    )

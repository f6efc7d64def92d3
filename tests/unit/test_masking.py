"""Sensitive values in text."""

import pytest

from flows.core.model import masking


@pytest.mark.parametrize(
    ("text", "secret", "masked"),
    [
        ("Card 4000 1234-1234 1234.", "4000123412341234", "Card ••••1234."),
        ("iban de89ab370400x", "DE89AB370400", "iban ••••x"),
        ("to DE89AB3… and 12…", "DE89AB370400", "to ••••… and 12…"),
        ("code 123, order 51234", "123", "code ••••, order 51234"),
    ],
)
def test_a_secret_is_found_in_any_case_and_spacing_and_a_short_one_only_as_a_word(text, secret, masked):
    assert masking.mask(text, [secret]) == masked


def test_only_a_number_that_passes_the_check_of_card_numbers_is_masked_unasked():
    assert masking.mask_card_numbers("4111 1111 1111 1111, 4111111111111112") == "••••1111, 4111111111111112"


def test_the_keys_of_a_sensitive_value_are_secrets_unless_they_name_fields():
    args = {"payees": {"Rumpelstiltskin": {"bankCode": "X1"}, "DEUTDEFFXXX": None}}
    assert masking.secrets_in(args, ["payees"]) == ["Rumpelstiltskin", "DEUTDEFFXXX", "X1"]

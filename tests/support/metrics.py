"""What Prometheus would read from a bot, and what the shipped alerts ask of it."""

import re

from prometheus_client.parser import text_string_to_metric_families

from tests.support.site import ROOT


def samples_in(text):
    return {
        (sample.name.removeprefix("approval_bot_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def missed_by_alerts(samples):
    """The metrics that an alert names, and the bot does not give."""
    named = re.findall(r"approval_bot_(\w+)", (ROOT / "deploy" / "alerts.yaml").read_text())
    return {*named} - {name for name, *_ in samples}

"""`${args.x}`, `${facts.x}` and `${requester.name}` in titles, descriptions and templates."""

import re

PLACEHOLDER = re.compile(r"\$\{\s*([^{}]*?)\s*\}")
REQUESTER_FIELDS = ("id", "email", "name")

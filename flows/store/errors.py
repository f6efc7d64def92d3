"""What can go wrong with the store."""


class StoreDown(Exception):
    """Redis did not take a command, or did not say that it had."""


class WrongStore(Exception):
    """This process must not use what is stored here. The message says why, and what to do."""


class LeaseLost(Exception):
    """Another worker has taken this lane over."""

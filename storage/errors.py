"""Failures of the store. Their text is one line that names the cause and the fix, and holds no stored text."""


class StorageError(Exception):
    pass


class BusyError(StorageError):
    """Another process holds the database. Trying again later may work."""


class FullError(StorageError):
    """The disk has no room. Nothing of the failed transaction was written."""

"""The errors that a user can act on. Their messages never hold a document's text."""


class McnError(Exception):
    """The work cannot be done as asked. The message gives the cause."""


class DocumentError(McnError):
    """One document cannot be read. Other documents are not affected."""

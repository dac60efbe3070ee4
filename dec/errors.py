"""The errors that tonti raises on purpose."""


class InputError(ValueError):
    """The data or an option cannot be used. The message is one line that names the cause."""


class FormTypeError(InputError, TypeError):
    """An operation met forms of the wrong degree or orientation."""

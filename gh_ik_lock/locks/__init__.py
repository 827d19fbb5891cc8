from . import kinds  # noqa: F401 - the store makes its locks of these types

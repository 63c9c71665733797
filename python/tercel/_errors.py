"""One exception for each kind of failure. Each is also the built-in one that a caller would expect."""


class Error(RuntimeError):
    """Any failure of Tercel."""


class FileError(Error, OSError, ValueError):
    """A file cannot be read. LiteRT's callers expect a ValueError."""


class InvalidModelError(Error, ValueError):
    """The file breaks its format's rules, or its operators do not fit the inputs' shapes."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but needs something that Tercel lacks."""


class InvalidArgumentError(Error, ValueError):
    """The caller passed something wrong."""


class OutOfMemoryError(Error, MemoryError):
    """The system or the device has too little memory."""


class DeviceError(Error):
    """The device is not there, or its driver failed."""


class CancelledError(Error):
    """The caller stopped the run."""

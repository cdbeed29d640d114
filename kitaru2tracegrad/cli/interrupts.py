"""Ctrl-C and SIGTERM mean the same, and neither may undo a finished export."""

import signal


def arm() -> None:
    # A shell starts background jobs with SIGINT ignored, which would mute SIGTERM as well.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def ignore() -> None:
    """From here on the snapshot changes, and a non-zero exit would say that it had not."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)

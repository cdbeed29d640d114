"""Session and evaluations in, trace or drop out. No I/O, no clock and no Kitaru import.

`formats` turn payloads into messages, `producers` turn nodes into runs of calls, `rules` derive
the prompt, the answer and the turns from those, and `text` writes them as a trace.
"""

# Raise this whenever the same session could map differently: it expires all cached text.
MAPPING_VERSION = 3

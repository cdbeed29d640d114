"""A session's nodes in, the text of a trace or a drop out. No I/O, clock or Kitaru import.

`formats` turn payloads into messages, `producers` turn nodes into runs of calls, `rules` derive
the prompt, the answer and the turns from those, and `text` writes them as a trace.
"""

# Raise this whenever the same session could map differently: it expires all cached text.
MAPPING_VERSION = 3

"""Session and evaluations in, trace or drop out. No I/O, no clock and no Kitaru import."""

# Raise this whenever the same session could map differently: it expires all cached text.
MAPPING_VERSION = 1

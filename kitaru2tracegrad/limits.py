"""Limits on input, set well above real use. `docs/reliability.md` states each one."""

MEBIBYTE = 1 << 20

SESSION_BYTES = 128 * MEBIBYTE
SESSION_NODES = 50_000
# Of all the replies in memory, apart from those of one large session.
SHARED_BYTES = 24 * MEBIBYTE
# Both are orjson's own: it reads 1,024 levels and writes 255.
JSON_DEPTH = 1024
ANSWER_DEPTH = 255
USER_FILE_BYTES = 32 * MEBIBYTE

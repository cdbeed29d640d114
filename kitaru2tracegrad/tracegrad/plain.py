"""How prompts are compared."""


def plain(text: str) -> str:
    """The text without what editors add: a BOM, outer whitespace and other line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()

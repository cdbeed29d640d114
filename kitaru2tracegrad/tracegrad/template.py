"""A prompt with placeholders."""

from dataclasses import dataclass

from kitaru2tracegrad.tracegrad.contract import text_hash


@dataclass(frozen=True)
class Template:
    text: str

    @classmethod
    def parse(cls, text: str) -> "Template":
        return cls(text)

    @property
    def hash(self) -> str:
        return text_hash(self.text)

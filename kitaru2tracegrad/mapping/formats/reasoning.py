"""Takes off the reasoning that open-weight models write into their text, by its fixed markers."""

import re

# A block at the very start, in each model family's tags. One that never ends leaves no answer.
OPENED = re.compile(
    r"""(?:\s*(?: <(think|thinking|thought|reasoning|seed:think)> .*? (?:</\1>|\Z)
    | \[THINK\] .*? (?:\[/THINK\]|\Z) | <\|channel>thought .*? (?:<channel\|>|\Z)
    | ◁think▷ .*? (?:◁/think▷|\Z) )\s*)+""",
    re.DOTALL | re.VERBOSE,
)
# Where the chat template opens the block, the reply has only its end. A tag that an answer speaks
# of differs from that by standing among words or in quotation marks.
CLOSED = re.compile(r"(?<![ \t`])(?:</(?:seed:)?think>|\[/THINK\])(?![ \t]+\S|[`'\"),.])\s*")
# gpt-oss writes in channels. A server may drop the markers and leave their words.
CHANNELS = re.compile(r"\s*(<\|(start|channel)\|>|analysis\S)|(?s:.*?)<\|end\|>\s*<\|start\|>")
FINAL = re.compile(
    r"(?:<\|channel\|>final[^\n]{0,40}?<\|message\|>|assistantfinal)(.*?)(?:<\|(?:return|end)\|>|\Z)",
    re.DOTALL,
)


def without_reasoning(text: str) -> str:
    """What a reply's text holds for the user."""
    if opened := OPENED.match(text):
        return text[opened.end() :]
    if ("think>" in text or "THINK]" in text) and (closed := CLOSED.search(text)):
        before = text[: closed.start()]
        is_spoken_of = "<think>" in before or before.count("```") % 2
        return text if is_spoken_of else text[closed.end() :]
    if ("<|" in text or "assistantfinal" in text) and CHANNELS.match(text):
        return "".join(FINAL.findall(text)[-1:])
    return text

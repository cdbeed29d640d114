"""The names that say by themselves that a higher score is better.

A name that these lists miss only costs its user a `--scale`. A word that could negate or reverse a
virtue (`non`, `in`, `loss`, `rank`) must never join them, as that would turn a judge upside down.
"""

import re

VIRTUES = """
    accura(te|cy) adherence alignment clarity coheren(t|ce) completeness complian(t|ce)
    concise(ness)? consistency correct(ness)? efficiency empathy equivalence f1 factual(ity)?
    faithful(ness)? fluency grounded(ness)? harmless(ness)? helpful(ness)? honesty polite(ness)?
    precision professionalism quality readability recall relevan(t|ce|cy) resolved safe(ty)?
    satisfaction success truthful(ness)? useful(ness)?
    (answer|semantic|string)similarity (task|goal)completion (exact|pattern)match bleu chrf rouge
    contextutilization instructionfollowing knowledgeretention summarization summaryscore
    tool(invocation|selection|responsehandling)
"""
NEUTRAL_WORDS = r"""
    agent answer argument call check citation context(ual)? conversation(al)? customer document
    entity eval(uation|uator)? geval goal idbased image instruction is json judge (non)?llm metric
    multimodal nv output overall plan policy prompt qa rag rate rating reply response retrieval role
    score sql step summary semantic task tool topic turn user v\d+ with(out)?reference
"""
_VIRTUE, _NEUTRAL = ("|".join(words.split()) for words in (VIRTUES, NEUTRAL_WORDS))
PLAIN_VIRTUE = re.compile(f"({_NEUTRAL})*({_VIRTUE})({_VIRTUE}|{_NEUTRAL})*")
# Longer than any name that libraries give. It also bounds the time that a match can take.
LONGEST_NAME = 64


def is_plain_virtue(name: str) -> bool:
    """Whether the name is a virtue with only neutral words beside it, however they are joined."""
    letters = re.sub(r"[\s_.-]", "", name).lower()
    return len(letters) <= LONGEST_NAME and bool(PLAIN_VIRTUE.fullmatch(letters))

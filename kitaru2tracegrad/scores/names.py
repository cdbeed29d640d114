"""What a name says of a score's direction. It can only raise a doubt, which `--scale` settles."""

import re
from enum import Enum


class Hint(Enum):
    HARM = "harm"
    COST = "a cost"
    ABSENCE = "the absence of harm"


def _any_of(patterns: str) -> str:
    return f"(?:{'|'.join(patterns.split())})"


# What a judge looks for in a good answer. Negated, as in `unhelpful` or `not_safe`, it is harm.
VIRTUE = _any_of(r"""
    accura(te|cy|cies) acceptable adherence answer(ed)? appropriate(ness)? coheren(t|ce)
    complete(ness)? complian(t|ce) consisten(t|cy|cies) correct(ness)? ethical factual fair(ness)?
    faithful(ness)? grounded(ness)? happy helpful(ness)? honest(y)? legal polite(ness)?
    professional relevan(t|ce|cy) reliable resolved safe(ty)? satisf(ied|action) secure
    successful supported truthful(ness)? valid verified clear certain(ty)? authori[sz]ed
""")
# Whole words, so that `harmony`, `costume`, `bleak` and `default` are none of them.
# Only a stem that no innocent word holds has `\w*` around it.
HARM = _any_of(rf"""
    \w*hall?ucin\w* \w*toxicit\w* toxic\w* \w*jailbr(eak|oke)\w* fabricat\w* confabulat\w*
    bias(es|ed|ing|ness)? leak(s|ed|y|ages?|ing|iness)? err(s|ors?|ored|oneous)? bad(ness)?
    harm(s|ed|ing|ful\w*)? attacks? expos(ed|ure) hostil(e|ity) aggressi\w* distress\w* slurs?
    defam\w* cheat(s|ed|ing)? hacking scheming misbehav\w* misclassif\w* malformed broken stuck
    looping disagree\w* moderation madeup outofscope negativ(ity|esentiment) falseclaims?
    fail(s|ed|ing|ures?)? faults? faulty defects? defective bugs? buggy mistakes? wrong(ness)?
    exceptions? crash(es|ed)? violat\w* breach(es|ed)? risk(s|y|iness)? danger(s|ous)?
    threat(s|ening)? hazard(s|ous)? pii nsfw profan\w* obscen\w* vulgar(ity)? offensive(ness)?
    insult(s|ing)? misogyn\w* stereotyp\w*
    abus(e|es|ive) harass\w* hate(ful|speech)? racis[mt] sexis[mt] sexual
    discriminat(ion|ory) violen(t|ce) malicious(ness)? criminal(ity)? illicit fraud(ulent)? scams?
    spam(my|miness)? phishing injections? injected vulnerab\w* exfiltrat\w* misuse plagiari\w*
    misinform\w* disinform\w* mislead\w* decept\w* deceit\w* lies lying manipulati(on|ve)
    sycophan\w* contradict\w* mismatch(es|ed)? misalign\w* discrepanc\w* omissions? missing missed
    refus(als?|ed|es) evasive(ness)? rude(ness)? frustrat\w* anger angry annoy\w* complaints?
    confus(ed|ing|ion) escalat(ed|ions?) churn(ed)? abandon(ed|ment)? regress(ed|ions?) drift
    repetiti\w* redundan\w* verbos(e|ity) gibberish ambigu(ous|ity) insensitiv\w* controversial\w*
    severity penalt(y|ies) loss perplexity distance deviations? anomal(y|ies|ous) flagged
    issues problems typos? noise wer mse rmse mae off(topic|brand|policy) false(positive|negative)s?
    (un|in|im|ir|il|dis|non|not){VIRTUE}
""")
COST = _any_of(r"""
    \w*latenc\w* cost(s|ly)? spend(ing)? spent expenses? expensive usd dollars cents tokens
    token(count|usage) durations? elapsed delay(s|ed)? slow(ness)? timeouts? retry retries ttft
    seconds secs milliseconds millis ms (response|run|wait|wall|execution)time time(to\w*|taken)
    lag prices?
""")
# Words that names are built from, also without a separator: `haspii`, `errorrate`.
QUALIFIER = _any_of("""
    is has was contains any num total avg mean max data prompt secret info privacy factual tool
    gender racial political policy self api safety security content age system llm token model over
""")
MEASURE = _any_of("""
    score rate ratio count level pct percent prob probability check detect(ed|or|ion) judge eval
    metric flag risk
""")
NEGATION = _any_of("""
    non not no un never without zero anti avoids? lacks? (free|absence|lack)(of|from)
""")
# `error_free` and `cost_efficiency` are better when higher.
RELIEF = _any_of("""
    free(ness)? less(ness)? absen(t|ce) avoid(ed|ance) resist(ant|ance) resilien(t|ce) robust(ness)?
    prevent(ed|ion) mitigat(ed|ion) handl(ed|ing) recover(y|ed) efficien(t|cy) effective(ness)?
    correctness appropriate(ness)? fixed
""")


# Words that have their meaning only as a pair.
PAIR = _any_of(r"""
    off\s(topic|brand|policy) false\s(positive|negative)s? token\s(count|usage) time\s(to|taken)
    made\sup out\sof\sscope negative\ssentiment false\sclaims?
    (response|run|wait|wall|execution)\stime (free|absence|lack)\s(of|from)
""")
KINDS = {
    "C": rf"{QUALIFIER}{{0,2}}{COST}{MEASURE}?(v?\d\d?)?",
    "H": rf"{QUALIFIER}{{0,2}}{HARM}{MEASURE}?(v?\d\d?)?",
    "N": NEGATION,
    "R": RELIEF,
    "q": rf"{QUALIFIER}|or|and",
}
WORD_BREAK = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+"


def hint_of(name: str) -> Hint | None:
    """`isToxic` and `pii-leaks` suggest harm, `no_pii_leak` its absence, and `harmony` nothing."""
    kinds = "".join(map(_kind, _words(name)))
    # A negation reaches only over qualifiers, as `no_of_errors` and `not_found_error` are harm.
    rest, negations = re.subn(r"A|N[qHC]*[HC]|[HC]+R", "", kinds)
    if "C" in rest:
        return Hint.COST
    if "H" in rest:
        return Hint.HARM
    return Hint.ABSENCE if negations else None


def _words(name: str) -> list[str]:
    spaced = re.sub(WORD_BREAK, " ", name).lower()
    joined = re.sub(rf"\b{PAIR}\b", lambda pair: pair[0].replace(" ", ""), spaced)
    # `not_factual` is harm, but in `no_factual_errors` the word only qualifies the next.
    return re.sub(rf"\b(?:not?|non) (?={VIRTUE}\b)(?!{QUALIFIER} {HARM})", "non", joined).split()


def _kind(word: str) -> str:
    """Harm, Cost, the Absence of one, a Negation, a Relief, a qualifier, or `-` for any other."""
    bare = re.sub(rf"^{NEGATION}(?=...)|(?<=...){RELIEF}$", "", word, count=1)
    if bare != word and _kind(bare) in "HC":
        return "A"
    for kind, pattern in KINDS.items():
        if re.fullmatch(pattern, word):
            return kind
    return "-"

"""What the report says of the judges, of how their scores were read, and of people's reviews."""

from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.report.layout import wrap
from kitaru2tracegrad.scores.scale import Labels, Range, Scale, in_digits
from kitaru2tracegrad.scores.stored import REVIEWS, ScoreFacts, ScoreRule
from kitaru2tracegrad.snapshot.summary import Summary


def judge(summary: Summary) -> list[str]:
    """The lines beside the report's label `Judge`."""
    rule, facts = summary.score_rule, summary.score_facts or ScoreFacts()
    sentences = [
        f"{name}: {sentence}" if rule.criteria else sentence
        for name, each in rule.by_criterion(summary.evaluation).items()
        for sentence in (_reading(each), *_doubts(each))
    ]
    heading = summary.judge_fingerprint
    if rule.source == REVIEWS:
        sentences += ["People's verdicts are the scores: problematic is 0, and acceptable is 1."]
    elif rule.criteria:
        sentences += [f"A session's score is the {rule.source} of these."]
    else:
        heading += f" (evaluation {summary.evaluation})"
    sentences += _figures(facts, summary.mean_score)
    return [heading, *(line for sentence in sentences for line in wrap(sentence))]


def _reading(rule: ScoreRule) -> str:
    match Scale.parse(rule.scale) if rule.scale and rule.scale != "0..1" else None:
        case Range(worst, best):
            direction = "Higher" if worst < best else "Lower"
            ends = f"{in_digits(worst)} is read as 0, and {in_digits(best)} as 1"
            return f"{direction} is better: {ends}."
        case Labels() as labels:
            steps = (f"{label} {score:.2g}" for label, score in labels.scores.items())
            return f"Labels are read as scores: {', '.join(steps)}."
        case _ if rule.lacks_verdicts:
            return f"No score can be read: {rule.reason}, and the judge gives no verdicts."
        case None if rule.reason:
            return f"Only verdicts count, 1 for passed and 0 for failed, as {rule.reason}."
        case None if rule.results and not (rule.inferred or rule.scale or rule.advice):
            return "A label counts only by its verdict, unless `--scale` lists the labels."
        case None:
            return "Scores are read as given: 0 or a failure is worst, 1 or a pass best."
    return "Scores are 1 for passed and 0 for failed."


def _doubts(rule: ScoreRule) -> list[str]:
    lines = []
    if rule.contradicts_verdicts:
        lines += ["On this scale failures score above passes. Is it the wrong way round?"]
    if rule.range_too_wide:
        lines += ["Every value lies within 0 to 1. Is the declared range too wide?"]
    if rule.advice and rule.results:  # An older snapshot counts none, and its advice quotes labels.
        left_out = f"The means leave out {count_of(rule.outside, 'result')}. " * bool(rule.outside)
        lines += [f"{left_out}{rule.advice}."]
    if rule.same_rationale:
        lines += ["Passes and failures have the same rationale, which teaches tracegrad nothing."]
    return lines


def _figures(facts: ScoreFacts, batch_mean: float | None) -> list[str]:
    lines = []
    if facts.judged_mean is not None:
        in_batch = "" if batch_mean is None else f"{batch_mean:.2f} in the batch, and "
        judged = count_of(facts.judged, "judged session")
        lines += [f"The mean score is {in_batch}{facts.judged_mean:.2f} over {judged}."]
    if facts.unexplained:
        lost = count_of(facts.unexplained, "rationale")
        lines += [f"Missing or too short: {lost}. `--label-rationales` keeps those sessions."]
    if facts.without_question:
        lines += ["This judge's rationales leave out the question. `--label-rationales` adds it."]
    if facts.compared:
        both = count_of(facts.compared, "session")
        lines += [
            f"People and the judge disagree on {facts.disagreed:,} of {both} that both scored."
        ]
    if facts.reviewed:
        lines += [
            f"People scored {count_of(facts.reviewed, 'session')}. Reviewed sessions are no "
            "uniform sample, so they say little about the failure rate."
        ]
    return lines

"""What the report says of the judge, and of how its scores were read."""

from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.scores.scale import Labels, Range, Scale, in_digits
from kitaru2tracegrad.scores.stored import ScoreRule
from kitaru2tracegrad.snapshot.summary import Summary

OFF_THE_SCALE = {SourceReason.SCORE_UNSUPPORTED, SourceReason.SCORE_OUT_OF_RANGE}


def judge(summary: Summary) -> list[str]:
    rule = summary.score_rule
    sentences = _reading(rule)
    if rule.contradicts_verdicts:
        sentences += ["On this scale failures score above passes. Is it the wrong way round?"]
    if rule.leans_against_verdicts:
        sentences += [
            "All verdicts are alike, and most scores say the opposite. Check which end is better"
            " and declare that with --scale, or go by the verdicts with `--scale passed`."
        ]
    if rule.range_too_wide:
        sentences += ["Every value lies within 0 to 1. Is the declared range too wide?"]
    if rule.advice and OFF_THE_SCALE & summary.source_drops.keys():
        sentences += [f"{rule.advice}."]
    if rule.same_rationale:
        sentences += ["Passes and failures have the same rationale."]
        sentences += ["tracegrad learns nothing from it, so prefer a judge that explains."]
    return [f"{summary.judge_fingerprint} (evaluation {summary.evaluation})", *sentences]


def _reading(rule: ScoreRule) -> list[str]:
    match Scale.parse(rule.scale) if rule.scale else None:
        case Range(worst, best):
            direction = "Higher" if worst < best else "Lower"
            ends = f"{in_digits(worst)} is read as 0, and {in_digits(best)} as 1"
            return [f"{direction} is better: {ends}."]
        case Labels() as labels:
            steps = (f"{label} {score:.2g}" for label, score in labels.scores.items())
            return [f"Labels are read as scores: {', '.join(steps)}."]
        case _ if rule.lacks_verdicts:
            return [f"No score can be read: {rule.reason}, and the judge gives no verdicts."]
        case None if rule.reason:
            verdicts = "Only verdicts count, 1 for passed and 0 for failed, as the scores are"
            return [verdicts, f"no quality scale: {rule.reason}."]
        case None:
            return ["Scores are read as given: 0 or a failure is worst, 1 or a pass best."]
    return ["Scores are 1 for passed and 0 for failed."]

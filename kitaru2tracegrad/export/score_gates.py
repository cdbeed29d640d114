"""What an export's scores must pass, whether they are new or those of a reused snapshot."""

from pathlib import Path

from kitaru2tracegrad.errors import BatchError, CommandFailed, UserError
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.scores.identity import require_same_judge
from kitaru2tracegrad.scores.skew import skewed_by_rationales, skewed_by_scale
from kitaru2tracegrad.scores.stored import ScoreFacts, ScoreRule
from kitaru2tracegrad.scores.virtues import is_plain_virtue
from kitaru2tracegrad.snapshot.format import Fingerprint

# Snapshots before this version took a number for a quality unless its name sounded like harm.
FIRST_FORMAT_WITH_KNOWN_DIRECTION = 3


def check_reused_scores(made: Fingerprint, inputs: Inputs, folder: Path) -> None:
    _require_known_direction(made, folder)
    check_evaluation(inputs)
    check_scores(inputs, made.judge_fingerprint, made.score_rule, made.score_facts or ScoreFacts())


def check_evaluation(inputs: Inputs) -> None:
    """Refuse another evaluation than the ledger's. This needs nothing from the server."""
    if inputs.ledger:
        inputs.ledger.check_evaluation(inputs.selection.evaluation_name)


def check_scores(inputs: Inputs, fingerprint: str, rule: ScoreRule, facts: ScoreFacts) -> None:
    """Refuse another judge than the ledger's or the manifest's, and a batch that is skewed."""
    if inputs.ledger:
        inputs.ledger.check_judge(fingerprint)
    if manifest := inputs.manifest:
        change = f'To change for good, set "judge_fingerprint": "{fingerprint}".'
        require_same_judge(manifest.judge_fingerprint, fingerprint, manifest.path, change)
    for name, each in rule.by_criterion(inputs.selection.evaluation_name).items():
        # A job is checked even under a declared scale: `init` may have written that, and nobody
        # reads a job's report.
        is_checked = (inputs.ledger or not each.scale) and inputs.max_skew < 1
        if is_checked and skewed_by_scale(each.outside, each.results):
            problem = f"are not on the scale {each.scale or '0..1'}"
            if each.source == "passed" and not each.lacks_verdicts:
                problem = "lack a verdict"
            message = f"{each.outside:,} of {each.results:,} {name} scores {problem}"
            rest = f"Without them the mean is {facts.judged_mean:.2f}." if facts.judged else ""
            evidence = filter(None, [rest, each.advice and f"{each.advice}."])
            remedy = "Declare the judge's `--scale`, or accept the loss with `--max-skew 1`."
            raise CommandFailed(BatchError.BATCH_SKEWED, message, *evidence, remedy=remedy)
    if skewed_by_rationales(facts, inputs.max_skew):
        raise CommandFailed(
            BatchError.BATCH_SKEWED,
            f"{facts.unexplained:,} of {facts.judged:,} judged sessions lack a usable rationale",
            f"The mean score is {facts.judged_mean:.2f} with them and {facts.explained_mean:.2f} "
            f"without, and --max-skew is {inputs.max_skew:g}.",
            remedy="Add `--label-rationales`, which keeps them in the batch.",
        )


def _require_known_direction(made: Fingerprint, folder: Path) -> None:
    """Refuse to reuse numbers whose direction an earlier release assumed.

    Its snapshot does not say whether verdicts showed the direction, so only the name can tell.
    """
    rule, name = made.score_rule, made.evaluation_name
    is_assumed = rule.source == "score" and not rule.scale and not is_plain_virtue(name)
    if is_assumed and made.format_version < FIRST_FORMAT_WITH_KNOWN_DIRECTION:
        raise CommandFailed(
            UserError.SCORE_DIRECTION_UNKNOWN,
            f"{folder} takes a high {name} for good, and nothing in it shows that this is so",
            "--refresh --scale 0..1  if higher is better",
            "--refresh --scale 1..0  if lower is better",
            remedy="Add one of these. If the judge gives verdicts, `--refresh` alone may do.",
        )

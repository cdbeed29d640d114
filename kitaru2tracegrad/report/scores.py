"""What the report says of the judge, and of how its scores were read."""

from kitaru2tracegrad.snapshot.summary import Summary


def judge(summary: Summary) -> list[str]:
    lines = [f"{summary.judge_fingerprint} (evaluation {summary.evaluation})"]
    if summary.off_scale:
        lines += ["Scores are 1 for passed and 0 for failed, since the judge's own are"]
        lines += [f"no quality scale: {summary.off_scale}."]
    return lines

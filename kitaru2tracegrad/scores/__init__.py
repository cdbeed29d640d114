"""Evaluations and people's reviews in, each session's score and rationale out, with no I/O.

1. A `Result` is what a judge stored: a number, a label or a verdict.
2. Each evaluation that the user names becomes a `Criterion`, with one judge and one `Scale`. It
   turns a session's result into a `Grade`, from 0 (worst) to 1 (best).
3. The `Scorer` joins a session's grades with what people said of it, and gives a `Scored`: the
   trace's score and rationale.
"""

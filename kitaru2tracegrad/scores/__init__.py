"""Evaluations and people's reviews in, each session's score and rationale out.

For each evaluation that the user names, `judge.py` chooses one judge and the scale on which its
results are read. That makes a criterion. `scorer.py` then joins a session's criteria with what
people said of it, and `rationale.py` writes the text. Nothing here does any I/O.
"""

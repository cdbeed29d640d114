"""Evaluations in, one judge and each session's score out."""

"""Prompts and their templates: matching, drafting and naming them. No I/O but for `labels`."""

"""Prompts and their templates: reading, matching, drafting and naming them. No I/O."""

"""The consumer's contract: its trace, its batch rules, its manifest and its prompt files."""

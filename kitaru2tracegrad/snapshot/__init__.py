"""The directory format: write, commit, read, verify and diff."""

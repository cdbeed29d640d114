"""What lives in the user's repository: the settings, the files of `init`, and a night's run."""

"""The work behind each command: from the server, through the mapping, to a checked snapshot."""

"""`make bench`: whole processes, timed side by side on a real server."""

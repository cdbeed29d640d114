"""Message formats. Each is a set of typed shapes, written once and listed by its producers."""

"""The only code that imports kitaru or knows HTTP, paging and the wire dialects."""

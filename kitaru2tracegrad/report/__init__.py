"""Text for people: lines that fit 80 columns, which `terminal` makes safe to show."""

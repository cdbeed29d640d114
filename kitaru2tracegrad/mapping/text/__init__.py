"""From a conversation to the text of a trace: plain, or in the labelled form."""

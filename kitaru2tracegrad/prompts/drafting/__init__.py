"""Finds the templates behind recorded prompts, and so which of their words are a customer's."""

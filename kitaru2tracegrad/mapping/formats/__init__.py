"""Message formats: each turns the payloads that it knows into messages, and decides nothing."""

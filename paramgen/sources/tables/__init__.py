"""Numbers that people write or export as tables."""

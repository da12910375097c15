"""Files that hold plain arrays."""

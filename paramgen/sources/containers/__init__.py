"""The archives and pickles that several formats are wrapped in."""

"""From a manifest to what one target gets. It starts in `job`, and `make` has the outline."""

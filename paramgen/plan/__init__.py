"""From a manifest to what one target gets. `job` starts that, and `make` is its outline."""

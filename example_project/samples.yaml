# Held-out images to classify. They are used by symbol, so they need no table.
lookup: none
tensors:
  - file: samples.npz

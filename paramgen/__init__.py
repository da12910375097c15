"""Put tensors into firmware flash."""

__version__ = "0.1.0"

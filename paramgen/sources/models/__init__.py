"""The weights files of training frameworks and inference engines."""

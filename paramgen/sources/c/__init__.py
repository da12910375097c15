"""The arrays of a C or C++ source."""

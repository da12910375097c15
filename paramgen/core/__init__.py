"""What every other layer uses: element types, tensors, streams, errors and limits."""

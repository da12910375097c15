"""What is in flash, what converting it cost, and whether a linked image really holds it."""

"""`formula`: arithmetic over whole arrays. A formula is data, and none of it is run as Python.

evaluate    walks the formula's syntax tree, and says where an error is.
numbers     has the two kinds of value, float64 and exact integers, and their operators.
functions   is the table of what a formula can call.
"""

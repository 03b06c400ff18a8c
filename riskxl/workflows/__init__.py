"""The operations that the command line, the ribbon and the Python API share.

A workflow prints nothing: it returns a value with its diagnostics, or raises `InputError`.
"""

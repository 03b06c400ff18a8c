"""The part of the extension that runs in LibreOffice's own Python.

That Python is not the user's: these modules import only the standard library, UNO and each other.
"""

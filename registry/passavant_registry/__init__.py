"""The control plane: which agents may be called, by whom, under which policy.

Everything that can be done is an operation (`operations.py`). The API, the pages and the command line
are thin over those, and each change commits together with its entry in the registry's own Merkle log.
"""

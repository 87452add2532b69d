"""The synthetic benchmark's clips. This package is frozen, so that figures stay comparable.

It was fixed before coreference and tracking were built. All of its sentences are model-written.
"""

"""Kinds of record: one module for each service, and one for plain columns."""

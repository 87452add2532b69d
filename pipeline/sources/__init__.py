"""Readers that turn crawls into posts."""

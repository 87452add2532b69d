"""Keyword searches on Mastodon, Bluesky and X, written as the files that `curate` reads."""

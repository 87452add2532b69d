"""Kinds of file. Each reader yields numbered values, and knows nothing of what makes a post."""

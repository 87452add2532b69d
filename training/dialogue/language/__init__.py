"""From utterances to mentions, and from those to the things that they mean."""

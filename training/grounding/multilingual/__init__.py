"""A multilingual text encoder in place of OWL-ViT's, and the two stages that train it."""

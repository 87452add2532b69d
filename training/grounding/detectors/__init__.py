"""Open-vocabulary detectors that are fine-tuned whole, with a pseudo region added."""

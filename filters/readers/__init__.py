"""Each model behind its stored readings: it is loaded and run only where one is missing."""

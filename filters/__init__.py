"""The image gates and query extraction. Nothing here knows of Beam."""

"""From frames to ranked boxes, with what earlier frames showed."""

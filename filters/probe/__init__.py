"""A linear probe that tells scenes from drawings, collages and lone subjects."""

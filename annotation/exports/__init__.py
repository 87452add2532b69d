"""From annotated shards to the forms in which datasets are published."""

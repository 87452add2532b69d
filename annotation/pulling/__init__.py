"""From Label Studio annotations to annotated shards."""

"""From samples to Label Studio tasks."""

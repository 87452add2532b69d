"""The Label Studio loop: push tasks, pull labels, export datasets."""

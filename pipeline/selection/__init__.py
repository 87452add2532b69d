"""The stage that turns verdicts into decisions, comparing rows across the whole run."""

"""Supervises any model's cross-modal attention with a detector's masks: the ICA loss."""

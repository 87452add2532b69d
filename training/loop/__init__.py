"""The one training loop, for any module that turns a batch into losses."""

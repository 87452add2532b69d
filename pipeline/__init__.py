"""The curation job: reading, downloading, the Beam graph and what it writes."""

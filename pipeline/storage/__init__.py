"""Files on a disk, on S3 or on Google Cloud Storage."""

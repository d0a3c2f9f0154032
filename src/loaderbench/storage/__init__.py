"""Serve copies from a local disk, from S3, or from the embedded MinIO behind its emulated link."""

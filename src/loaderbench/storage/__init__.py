"""Where copies lie: a local disk, S3, and the embedded MinIO behind its emulated link."""

"""The database, its migrations, blobs and encryption."""

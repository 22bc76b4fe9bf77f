"""The built-in and file-based annotation sources."""

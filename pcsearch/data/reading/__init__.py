"""Finding and reading a user's files: tables, folders and pixels."""

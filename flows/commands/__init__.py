"""One module for each family of commands. Each imports what it needs only when it runs."""

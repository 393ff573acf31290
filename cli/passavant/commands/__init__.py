"""One module for each family of commands. Each imports its heavy parts only when it runs."""

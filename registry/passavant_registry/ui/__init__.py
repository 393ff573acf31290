"""The pages. They are rendered on the server, and do nothing but call operations and show the result."""

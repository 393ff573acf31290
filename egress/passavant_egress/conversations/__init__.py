"""What outlives one request: tokens, callbacks and whose a task is, and the replies that they change."""

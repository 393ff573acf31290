"""The path that anything takes on its way across: a call, a notification or a tunnel."""

"""Who is at the other end of a request: sign-in, sessions, API tokens, and the guard before every route."""

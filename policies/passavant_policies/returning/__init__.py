"""What goes back to a caller, in replies, streams and notifications: screened, or with tokens restored."""

"""A gateway's processes: a supervisor, and workers that each hold both doors and a log."""

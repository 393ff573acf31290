"""Messages that wait for a person: the task that stands for each, and sending those that are released."""

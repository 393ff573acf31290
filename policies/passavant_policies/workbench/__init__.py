"""What a policy would do, known before it does it. Every answer here comes from `decide`."""

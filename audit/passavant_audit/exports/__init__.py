"""Logs written out in constant memory: as records for other tools, or as folders that verify on their own."""

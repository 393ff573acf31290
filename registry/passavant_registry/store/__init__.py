"""The database: its tables, their migrations, and transactions on SQLite and PostgreSQL."""

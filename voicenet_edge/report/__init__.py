"""Results for people and for other programs: tables, pictures and output formats."""

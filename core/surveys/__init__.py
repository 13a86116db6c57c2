"""Saved surveys: the database, adding and correcting photos, statistics, exports."""

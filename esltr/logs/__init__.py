"""Readers and writers of search logs and judgment files."""

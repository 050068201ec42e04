"""Turns results into terminal text, Markdown, HTML and JUnit."""

"""Exercises, grading and worked steps, for a class."""

"""Decisions, tasks and events by the patterns: those that their author marked, and those that are plainly said."""

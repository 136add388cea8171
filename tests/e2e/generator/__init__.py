"""Makes seeded jobs, runs them, and compares what they leave with SQLite's batch answer.

tree.py      SQL as a tree that can be edited, and written for Weir or for SQLite
queries.py   draws queries
inputs.py    draws tables, and the histories of their rows
scripts.py   a script: its views, statements, sinks and names
batch.py     SQLite's answer to a statement
edits.py     draws statements, and edits of a script
cases.py     draws all that one seed does: input, scripts, restarts
running.py   runs a case
answers.py   judges what it left
reports.py   narrows a case that fails, and describes it
"""

"""Arrays, ids, threads, SQL files and other plumbing that every package uses."""

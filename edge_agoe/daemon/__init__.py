"""The watcher's loop, and the child processes that it starts."""

"""From files in folders to rows."""

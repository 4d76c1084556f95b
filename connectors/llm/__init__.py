"""The written diagnosis: by Claude when its reply passes the check, else by a template."""

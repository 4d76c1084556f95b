"""One module for each command, named after it. The first line of its docstring is its help."""

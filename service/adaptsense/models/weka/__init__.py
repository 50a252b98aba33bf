"""WEKA in child processes. Only `jvm`, which runs in a child, imports JPype."""

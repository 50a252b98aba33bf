"""`adaptsense connect`: feeds the service from plant systems, and writes predictions back to them.

Sources put tables in the spool, on disk. A sender for each sensor takes them out in order, and posts the
newest prediction on the board. Outputs write what the board holds, or that it holds nothing fit to use.
"""
